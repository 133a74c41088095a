"""/me: a visitor's own ratings, taste and lists."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Literal, NamedTuple

from apiflask import APIBlueprint
from flask import redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import Field

from reelrank.domain.events import SECTIONS, Section, event_type_in
from reelrank.domain.movies import Movie
from reelrank.domain.times import format_timestamp
from reelrank.domain.titles import normalise, without_article
from reelrank.domain.votes import CODES, version_time_ms
from reelrank.features.members.summary import summarise
from reelrank.serving.queries import Vote
from reelrank.webapp.auth.access import admit_page_write
from reelrank.webapp.auth.visitors import current_visitor
from reelrank.webapp.movies import MovieDetails, cards, find_movie, unrounded
from reelrank.webapp.pages.forms import OnePage, one_page, read_filters
from reelrank.webapp.pages.layout import page_view
from reelrank.webapp.pages.own_movies import (
    as_listed,
    is_being_merged,
    is_on_list,
    own_sections,
    record_own,
    uncounted,
    write_under_way,
)
from reelrank.webapp.request.languages import shown_title
from reelrank.webapp.request.parameters import Parameters
from reelrank.webapp.voting import new_event

blueprint = APIBlueprint("me", __name__, url_prefix="/me", enable_openapi=False)

_PAGE_SIZE = 50
_SHELF = 12
_POSTERS = 60


class OwnList(NamedTuple):
    title: str
    if_empty: str
    on_movie: tuple[str, str]  # the second part is a link
    removal: str


_LISTS: dict[Section, OwnList] = {
    "watchlist": OwnList(
        "Your watchlist",
        "It is empty. Add a movie with the button on its page.",
        ("On", "your watchlist"),
        "Take it off",
    ),
    "watches": OwnList("Watched", "There are none.", ("You have", "watched it"), "Remove"),
    "dismissed": OwnList("Not interested", "There are none.", ("You are", "not interested"), "Undo"),
}
blueprint.record_once(lambda state: state.app.jinja_env.globals.update(OWN_LISTS=_LISTS, is_on_list=is_on_list))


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


# Of a movie and its vote's version. Each is in the order that people expect first.
_SORT_KEYS: dict[str, Callable[[Movie, int], Any]] = {
    "date": lambda _, version: -version_time_ms(version),
    "rating": lambda _, version: (-(version % CODES), -version_time_ms(version)),
    "title": lambda movie, _: without_article(normalise(shown_title(movie))),
    "year": lambda movie, _: (-(movie.year or 0), shown_title(movie)),
}


@blueprint.get("")
def show() -> str:
    (asked, _), (listed, notes) = read_filters(Sorting), _read_own(SECTIONS)
    view = page_view()
    fields, versions, key = view.fields(), listed["votes"], _SORT_KEYS[asked.sort]
    in_order = sorted(
        versions, key=lambda one: key(fields.movies[fields.places[one]], versions[one]), reverse=asked.reverse
    )
    movie_ids, *place = one_page(in_order, asked.page, _PAGE_SIZE)
    votes = view.votes_from({movie_id: versions[movie_id] for movie_id in movie_ids})
    return render_template(
        "members/me.html",
        asked=asked,
        summary=summarise(view, current_visitor(), versions, unrounded),
        scale=view.generation.scale,
        ratings=OnePage([OwnRating(fields.movies[fields.places[vote.movie_id]], vote) for vote in votes], *place),
        shelves={section: _posters(section, listed[section], 1, _SHELF) for section in _LISTS},
        link=partial(url_for, ".show", _anchor="ratings", **asked.model_dump(exclude={"page"}, exclude_defaults=True)),
        **notes,
    )


def show_list(section: Section) -> str:
    listed, notes = _read_own([section])
    shown = _posters(section, listed[section], request.args.get("page", 1, type=int), _POSTERS)
    link = partial(url_for, ".show_list", section=section)
    return render_template("members/list.html", section=section, shown=shown, link=link, **notes)


def change_list(section: Section) -> ResponseReturnValue:
    """`back` is `me`, or a page of the list. Without it they go back to the movie."""
    visitor_id, form = admit_page_write(), request.form
    movie_id = find_movie(page_view(), form.get("movie_id", "")).movie.movie_id
    record_own(new_event(event_type_in(section, is_removal="remove" in form), visitor_id, movie_id))
    if page := form.get("back", type=int):
        return redirect(url_for(".show_list", section=section, page=page), 303)
    if "back" in form:
        return redirect(url_for(".show", _anchor=section), 303)
    return redirect(url_for("movie_ratings.show", movie_id=movie_id, _anchor="watchlist"), 303)


for name in _LISTS:
    blueprint.get(f"/{name}", defaults={"section": name})(show_list)
    blueprint.post(f"/{name}", defaults={"section": name})(change_list)


def _read_own(wanted: Iterable[Section]) -> tuple[dict[Section, dict[str, int]], dict[str, bool]]:
    """The visitor's versions by movie, and what the page has to say is still on its way."""
    notes = {"is_waiting": bool(uncounted()), "is_merging": is_being_merged()}
    view, sections = page_view(), own_sections()
    listed = {section: as_listed(view, sections[section].merged()) for section in wanted}
    return listed, notes | {"is_recounting": any(view.recounting & own.keys() for own in listed.values())}


def _posters(section: Section, movie_ids: Iterable[str], page: int, size: int) -> OnePage[MovieDetails]:
    """One that they have just taken off is gone at once."""
    staying = [key for key in movie_ids if not ((write := write_under_way(section, key)) and write.is_removal)]
    entries, *place = one_page(staying, page, size)
    return OnePage(cards(page_view(), entries), *place)
