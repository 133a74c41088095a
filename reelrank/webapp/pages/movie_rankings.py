"""The page of rankings. Its pages go by number, so a link to one outlasts any batch."""

from functools import partial
from typing import Any, NamedTuple

from apiflask import APIBlueprint
from flask import Response, current_app, render_template, request, url_for
from markupsafe import Markup
from pydantic import Field

from reelrank.domain.errors import InvalidValue
from reelrank.domain.movies import MOVIE_TYPE
from reelrank.serving.catalogue.filter import Term, all_of, parse_filter, terms_of
from reelrank.serving.catalogue.memory_ranking import Entry, RankingQuery
from reelrank.serving.catalogue.movie_table import MovieTable
from reelrank.serving.queries import LiveView
from reelrank.webapp.backend import backend
from reelrank.webapp.movies import Days, RankingParameters, remembered_ranking
from reelrank.webapp.pages.attribute_controls import read_controls
from reelrank.webapp.pages.forms import filtered_page, read_filters
from reelrank.webapp.pages.layout import page_view
from reelrank.webapp.pages.rendering import address

blueprint = APIBlueprint("movie_rankings", __name__, enable_openapi=False)

_PAGE_SIZE: int = RankingParameters.model_fields["limit"].default


class PageParameters(RankingParameters):
    compare_days: Days = 7
    start: int | None = Field(None, ge=1, le=10**9)  # a place to show, as links with a cursor have it


class _Drawn(NamedTuple):
    heading: Markup
    ranking: Markup
    faults: list[str]


@blueprint.app_template_global()
def ranking_url(type: str, **others: str | int | None) -> str:
    """Of a ranking of that type."""
    return address("movie_rankings.show", **others, type=None if type == MOVIE_TYPE else type)


@blueprint.app_template_global()
def place_url(genre: str, place: int, type: str = MOVIE_TYPE) -> str:
    page = (place - 1) // _PAGE_SIZE + 1
    return f"{ranking_url(type, genre=genre, page=page if page > 1 else None)}#place-{place}"


@blueprint.get("/movie_rankings")
def show() -> Response:
    view = page_view()
    heading, ranking, faults = remembered_ranking(view, partial(_draw, view), lambda drawn: 2 * len(drawn.ranking))
    return filtered_page(render_template("rankings.html", heading=heading, ranking=ranking), faults)


def _draw(view: LiveView) -> _Drawn:
    asked, faults = read_filters(PageParameters)
    fields, asked.type = view.fields(), asked.type.strip().lower()
    if asked.by == "trending":
        asked.order = "best"  # its other end is of movies with a vote or two, and not of those that are fading
    controls, left_out = read_controls(backend().settings.shown_attributes, fields, request.args)
    faults += left_out + _drop_refused_segment(view, asked)
    chosen = all_of(*(control.term for control in controls if control.term))
    query = asked.query(fields).filtered(chosen, fields)
    page = (asked.start - 1) // asked.limit + 1 if asked.start else asked.page
    entries, _, total = view.rankings(query, asked.limit, page=page)
    genres = [fields.find_genre(genre) or genre for genre in asked.genres()]
    kept = asked.model_dump(exclude={"cursor", "start", "page"}, exclude_defaults=True)
    kept |= {"genre": genres} | {control.parameter: control.text for control in controls if control.term}
    return _rendered(
        asked=asked,
        faults=faults,
        days=query.recent_days,
        genres=genres,
        known_genres=fields.genres,
        known_types=list(fields.choices("type", "text")),
        filter_names_type=any(term.name == "type" for term in terms_of(parse_filter(asked.filter))),
        controls=controls,
        segment=query.segment,
        known_segments=view.segments() if view.generation.segmenting.fields else [],
        segment_min_votes=backend().settings.segment_min_votes,
        unknown={} if total else _unknown_names(view.table(), asked),
        has_matches=bool(total) or view.table().passing(all_of(asked.wanted(), chosen)).any(),
        prior_votes=view.generation.prior.votes,
        entries=entries,
        moves=_moves(view, query, entries, asked.compare_days),
        total=total,
        page=page,
        pages=-(-total // asked.limit),
        link=partial(url_for, ".show", **kept),
    )


def _rendered(**shown: Any) -> _Drawn:
    drawn: Any = current_app.jinja_env.get_template("ranking.html").make_module(shown)
    return _Drawn(drawn.heading, Markup(drawn), shown["faults"])


def _drop_refused_segment(view: LiveView, asked: PageParameters) -> list[str]:
    """Returns why, if it did."""
    try:
        if segment := asked.voters():
            view.rankings(RankingQuery(by=asked.by, days=asked.days, segment=segment), 1)
    except InvalidValue as error:
        asked.segment = ""
        return [f"All votes count here, because the {error}."]
    return []


def _moves(view: LiveView, query: RankingQuery, entries: list[Entry], days: int) -> dict[int, int | None]:
    """By rank: how many places that entry has risen, or None if it is new. Those that have not moved are left out."""
    if query.by == "newest" or query.recent_days or query.segment:
        return {}
    if not (earlier := view.earlier_ranking(query, days)).total:  # then all are new, which says nothing
        return {}
    ranks = earlier.ranks_of([entry.movie.movie_id for entry in entries])
    previous = {entry.rank: ranks.get(entry.movie.movie_id) for entry in entries}
    return {rank: None if before is None else before - rank for rank, before in previous.items() if before != rank}


def _unknown_names(table: MovieTable, asked: PageParameters) -> dict[str, list[str]]:
    """Of each parameter, the values that nothing on the site has."""
    given = {"type": filter(None, [asked.type]), "genre": asked.genres(), "person": asked.person, "tag": asked.tag}
    return {
        name: unknown
        for name, values in given.items()
        if (unknown := [one for one in values if not table.passing(Term(name, "=", (one,)), of_any_type=True).any()])
    }
