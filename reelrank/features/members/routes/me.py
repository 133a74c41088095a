"""/me: a visitor's own ratings, taste and watchlist."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

from apiflask import APIBlueprint
from flask import redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import Field

from reelrank.domain.events import event_type_in
from reelrank.domain.movies import Movie
from reelrank.domain.scale import MICRO
from reelrank.domain.times import format_timestamp
from reelrank.domain.titles import normalise, without_article
from reelrank.features.members.summary import summarise
from reelrank.serving.queries import Vote
from reelrank.webapp.auth.access import admit_page_write
from reelrank.webapp.auth.visitors import current_visitor
from reelrank.webapp.movies import cards, find_movie
from reelrank.webapp.pages.forms import read_filters
from reelrank.webapp.pages.layout import page_view
from reelrank.webapp.request.parameters import MAX_LIMIT, Parameters
from reelrank.webapp.voting import is_on_list, plain_event, record, remember, waiting_seconds

blueprint = APIBlueprint("me", __name__, url_prefix="/me", enable_openapi=False)

_PAGE_SIZE = 50
_SHELF = 12


class OwnRating(NamedTuple):
    movie: Movie
    vote: Vote

    @property
    def day(self) -> str:
        return format_timestamp(self.vote.time_ms)[:10]


class Sorting(Parameters):
    sort: Literal["date", "rating", "title", "year"] = "date"
    reverse: bool = False
    page: int = Field(1, ge=1, le=10**6)
    whole_watchlist: bool = False


# Each in the order that people expect first.
_SORT_KEYS: dict[str, Callable[[OwnRating], Any]] = {
    "date": lambda own: -own.vote.time_ms,
    "rating": lambda own: (-own.vote.rating, -own.vote.time_ms),
    "title": lambda own: without_article(normalise(own.movie.title)),
    "year": lambda own: (-(own.movie.year or 0), own.movie.title),
}


@blueprint.get("")
def show() -> str:
    view, visitor_id, (asked, _) = page_view(), current_visitor(), read_filters(Sorting)
    fields, sections = view.fields(), view.sections(visitor_id)
    ratings = [OwnRating(movie, vote) for vote in view.all_votes(visitor_id) if (movie := fields.get(vote.movie_id))]
    ratings.sort(key=_SORT_KEYS[asked.sort], reverse=asked.reverse)
    pages = -(-len(ratings) // _PAGE_SIZE)
    page = max(1, min(asked.page, pages))
    watchlist = view.listed(visitor_id, "watchlist", MAX_LIMIT if asked.whole_watchlist else _SHELF)
    waits = (
        waiting_seconds("sent", sections["votes"].newest()),
        waiting_seconds("watchlist", sections["watchlist"].newest()),
    )
    return render_template(
        "members/me.html",
        asked=asked,
        summary=summarise(view, visitor_id, [own.vote for own in ratings], lambda micro: micro / MICRO),
        scale=view.generation.scale,
        ratings=ratings[(page - 1) * _PAGE_SIZE : page * _PAGE_SIZE],
        page=page,
        pages=pages,
        watchlist=cards(view, [entry.movie_id for entry in watchlist.results]),
        has_longer_watchlist=watchlist.next and not asked.whole_watchlist,
        is_waiting=waits != (None, None),
        link=partial(url_for, ".show", _anchor="ratings", **asked.model_dump(exclude={"page"}, exclude_defaults=True)),
    )


@blueprint.post("/watchlist")
def change_watchlist() -> ResponseReturnValue:
    visitor_id = admit_page_write()
    movie_id = find_movie(page_view(), request.form.get("movie_id", "")).movie.movie_id
    event = plain_event(event_type_in("watchlist", is_removal="remove" in request.form), visitor_id, movie_id)
    record([event])
    remember(event)
    return redirect(url_for("movie_ratings.show", movie_id=movie_id, _anchor="watchlist"), 303)


@blueprint.app_template_global()
def is_on_watchlist(movie_id: str) -> bool:
    return is_on_list("watchlist", movie_id, page_view().entry(current_visitor(), "watchlist", movie_id))
