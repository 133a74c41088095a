"""The page that finds a movie, shows its votes and takes the visitor's own."""

from apiflask import APIBlueprint
from flask import redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from reelrank.domain.errors import InvalidValue
from reelrank.domain.movies import Movie
from reelrank.monitoring.stream_state import stream_at_work
from reelrank.serving.catalogue.memory_ranking import RankingQuery
from reelrank.serving.catalogue.movie_table import RatedMovie
from reelrank.serving.queries import LiveView
from reelrank.serving.schema.generation_pointer import Generations
from reelrank.webapp.auth.access import admit_page_write
from reelrank.webapp.auth.visitors import known_visitor
from reelrank.webapp.backend import backend
from reelrank.webapp.movies import breakdown, cards, find_movie, for_page, score_figures, unrounded
from reelrank.webapp.pages.attribute_controls import shown_values
from reelrank.webapp.pages.layout import page_view
from reelrank.webapp.pages.own_movies import own_vote, record_own, uncounted
from reelrank.webapp.request.languages import shown_title
from reelrank.webapp.request.parameters import Parameters, Text
from reelrank.webapp.voting import fits_stars, home_scale, vote_event

blueprint = APIBlueprint("movie_ratings", __name__, enable_openapi=False)

_MATCHES = 30
_SHELF = 6


class MovieChoice(Parameters):
    title: Text = ""
    movie_id: Text = ""


@blueprint.get("/")
def front_door() -> ResponseReturnValue:
    return redirect(url_for(".show"))


@blueprint.get("/movie_ratings")
@blueprint.input(MovieChoice, location="query", arg_name="asked")
def show(asked: MovieChoice) -> str:
    uncounted()
    view = page_view()
    if asked.movie_id:
        return _movie_page(view, find_movie(view, asked.movie_id), [])
    if not asked.title:
        return _start_page(view)
    matches = view.listed_matches(asked.title)
    found = view.movies(list(matches)[:_MATCHES])
    exact = [rated for rated in found if matches.get(rated.movie.movie_id)]
    others = [rated for rated in found if rated not in exact]
    if len(exact) == 1:
        return _movie_page(view, exact[0], others[:_SHELF])
    return render_template(
        "choice.html",
        exact=[for_page(view, rated) for rated in exact],
        others=[for_page(view, rated) for rated in others[: _SHELF if exact else None]],
    )


@blueprint.post("/movie_ratings")
def vote() -> ResponseReturnValue:
    visitor_id = admit_page_write()
    movie_id = find_movie(page_view(), request.form.get("movie_id", "")).movie.movie_id
    rating = None
    if "withdraw" not in request.form and (rating := request.form.get("rating", type=float)) is None:
        raise InvalidValue("rating", "must be a number")
    scale = home_scale()
    record_own(vote_event(scale, visitor_id, movie_id, rating), scale)
    return redirect(url_for(".show", movie_id=movie_id, _anchor="your-rating"), 303)


def _other_titles(movie: Movie) -> list[str]:
    """Without its translations, of which there may be dozens."""
    titles = dict.fromkeys(filter(None, (movie.title, movie.original_title, *movie.other_titles)))
    return [title for title in titles if title != shown_title(movie)]


def _start_page(view: LiveView) -> str:
    visitor_id = known_visitor()
    own = {vote.movie_id: vote.rating for vote in view.votes(visitor_id, _SHELF).results} if visitor_id else {}
    return render_template(
        "start.html",
        best=view.rankings(RankingQuery(), _SHELF).results,
        rated=cards(view, list(own)),
        own=own,
        genres=view.fields().genres,
    )


def _movie_page(view: LiveView, rated: RatedMovie, others: list[RatedMovie]) -> str:
    movie_id, scale = rated.movie.movie_id, view.generation.scale
    score = score_figures(view, rated, unrounded)
    return render_template(
        "movie.html",
        movie=for_page(view, rated),
        other_titles=_other_titles(rated.movie),
        attributes=shown_values(backend().settings.shown_attributes, rated.movie.attributes),
        places=view.top_places(rated),
        others=[for_page(view, other) for other in others],
        score=score,
        left_out=score.left_out.excluded,
        breakdowns={field: breakdown(view, movie_id, field, unrounded) for field in view.generation.segmenting.fields},
        segment_min_votes=backend().settings.segment_min_votes,
        is_counting=stream_at_work(Generations(view.tables.store)),
        scale=scale,
        has_stars=fits_stars(scale),
        own_vote=own_vote(movie_id),
        is_recounting=movie_id in view.recounting,
    )
