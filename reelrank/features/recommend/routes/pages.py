"""The "For you" page, and the similar movies on a movie's page."""

from apiflask import APIBlueprint
from flask import render_template, session

from reelrank.domain.times import now_ms
from reelrank.domain.votes import version_steps, version_time_ms
from reelrank.features.recommend.models.popularity import Popularity, Trending
from reelrank.features.recommend.routes.lists import FilterParameters, lists
from reelrank.serving.queries import LiveView
from reelrank.serving.rows import Movie
from reelrank.webapp.movies import MovieDetails, details
from reelrank.webapp.pages.layout import page_view
from reelrank.webapp.pages.own_vote import fits_stars
from reelrank.webapp.visitors import current_visitor

blueprint = APIBlueprint("for_you", __name__, enable_openapi=False)

_SIMILAR = 6


@blueprint.get("/for_you")
@blueprint.input(FilterParameters, location="query", arg_name="asked")
def show(asked: FilterParameters) -> str:
    view, visitor_id = page_view(), current_visitor()
    versions = view.versions(visitor_id, "votes").values()  # read first: a vote that counts by now is in the list too
    made = lists().serve(visitor_id, wanted=asked.filter(), with_reasons=True)
    return render_template(
        "for_you.html",
        asked=asked,
        genre=view.find_genre(asked.genre),
        genres=view.generation.genres,
        movies=_details(view, [pick.movie_id for pick in made.picks]),
        reasons={pick.movie_id: [made.catalogue.title(liked) for liked in pick.because] for pick in made.picks},
        model=made.model,
        is_personal=made.model.rpartition("-")[0] not in ("", Popularity.name, Trending.name),
        rating_count=sum(version_steps(version) is not None for version in versions),
        waiting_seconds=_waiting_seconds(version_time_ms(max(versions, default=0))),
        scale=view.generation.scale,
        has_stars=fits_stars(view.generation.scale),
    )


def similar_movies(movie: MovieDetails) -> list[MovieDetails]:
    view = page_view()
    made = lists().recommender.similar(view, Movie(movie.movie_id, movie.title, genres=movie.genres), _SIMILAR)
    return _details(view, [pick.movie_id for pick in made.picks])


def _details(view: LiveView, movie_ids: list[str]) -> list[MovieDetails]:
    return [details(view, rated) for rated in view.movies(movie_ids)]


def _waiting_seconds(counted_until_ms: int) -> float | None:
    """For how long the visitor's latest vote has been on its way, if it is."""
    sent_ms = max((time_ms for *_, time_ms in session.get("sent", [])), default=0)
    return (now_ms() - sent_ms) / 1000 if sent_ms > counted_until_ms else None
