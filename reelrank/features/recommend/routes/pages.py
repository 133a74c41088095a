"""The page For you, and this feature's shelves on other pages."""

from apiflask import APIBlueprint
from flask import Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from reelrank.domain.errors import InvalidValue
from reelrank.domain.events import event_type_in
from reelrank.domain.movies import MOVIE_TYPE
from reelrank.domain.votes import CODES
from reelrank.features.recommend.inputs.history import MIDDLE
from reelrank.features.recommend.models.classic import Popularity, Trending
from reelrank.features.recommend.routes.serving import ListFilters, grounds, lists
from reelrank.serving.catalogue.filter import NO_FILTER, shorthand
from reelrank.webapp.auth.access import admit_page_write
from reelrank.webapp.auth.visitors import current_visitor, known_visitor
from reelrank.webapp.movies import MovieDetails, cards, find_movie
from reelrank.webapp.pages.forms import filtered_page, read_filters
from reelrank.webapp.pages.layout import page_view
from reelrank.webapp.pages.own_movies import is_being_merged, own_sections, record_own, state_of, uncounted
from reelrank.webapp.request.languages import shown_title
from reelrank.webapp.voting import fits_stars, home_scale, new_event, vote_event

blueprint = APIBlueprint("for_you", __name__, enable_openapi=False)

_SHELF = 6


@blueprint.get("/for_you")
def show() -> Response:
    asked, faults = read_filters(ListFilters)
    state = "merging" if is_being_merged() else state_of(uncounted())
    view, visitor_id = page_view(), current_visitor()
    sections = own_sections()  # first, and as the list does: what counts is in it too
    scale = view.generation.scale
    made = lists().serve(visitor_id, wanted=asked.wanted(), with_reasons=True)
    steps = made.catalogue.entries(sections["votes"]).versions % CODES
    page = render_template(
        "for_you.html",
        faults=faults,
        asked=asked,
        genres=[view.fields().find_genre(genre) for genre in asked.genres()],
        known_genres=view.fields().genres,
        movies=cards(view, [pick.movie_id for pick in made.picks]),
        reasons={
            pick.movie_id: [shown_title(made.catalogue.movie(liked)) for liked in pick.because] for pick in made.picks
        },
        grounds={pick.movie_id: ground for pick, ground in zip(made.picks, grounds(made), strict=True)},
        model=made.model,
        is_personal=made.model.rpartition("-")[0] not in ("", Popularity.name, Trending.name),
        rating_count=len(steps),
        likes_none=len(steps) > 0 and steps.max() < MIDDLE * (scale.levels - 1),
        state=state,
        scale=scale,
        has_stars=fits_stars(scale),
    )
    return filtered_page(page, faults)


@blueprint.post("/for_you")
def answer() -> ResponseReturnValue:
    """What a card's buttons send: a rating or a dismissal, or the undoing of either."""
    visitor_id, form, scale = admit_page_write(), request.form, None
    movie_id = find_movie(page_view(), form.get("movie_id", "")).movie.movie_id
    if "dismiss" in form or form.get("undo") == "dismiss":
        event = new_event(event_type_in("dismissed", is_removal="undo" in form), visitor_id, movie_id)
    elif (rating := form.get("rating", type=float)) is None and "undo" not in form:
        raise InvalidValue("rating", "must be a number")
    else:
        event = vote_event(scale := home_scale(), visitor_id, movie_id, rating)
    record_own(event, scale)
    return redirect(f"{url_for('.show')}?{request.query_string.decode('ascii', 'ignore')}".removesuffix("?"), 303)


@blueprint.app_template_global()
def picks_for_home() -> list[MovieDetails]:
    """Someone who has never been given an id has no history, and nobody's list goes on record."""
    visitor_id = known_visitor()
    made = lists().serve(visitor_id, _SHELF) if visitor_id else lists().recommender.recommend({}, _SHELF)
    return cards(page_view(), [pick.movie_id for pick in made.picks])


@blueprint.app_template_global()
def similar_movies(movie: MovieDetails) -> list[MovieDetails]:
    """Of its own type."""
    view = page_view()
    peers = NO_FILTER if movie.type == MOVIE_TYPE else shorthand(type=movie.type)
    made = lists().recommender.similar(view, movie.movie_id, _SHELF, peers)
    return cards(view, [pick.movie_id for pick in made.picks])
