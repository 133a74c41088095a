"""The page of rankings. Its pages go by number, so a link to one outlasts any batch."""

from functools import partial

from apiflask import APIBlueprint
from flask import Response, render_template, request, url_for
from pydantic import Field

from reelrank.domain.movies import MOVIE_TYPE
from reelrank.serving.catalogue.filter import Term, all_of, parse_filter, terms_of
from reelrank.serving.catalogue.movie_table import MovieTable
from reelrank.webapp.backend import backend
from reelrank.webapp.movies import RankingParameters
from reelrank.webapp.pages.attribute_controls import read_controls
from reelrank.webapp.pages.forms import read_filters
from reelrank.webapp.pages.layout import page_view

blueprint = APIBlueprint("movie_rankings", __name__, enable_openapi=False)


class PageParameters(RankingParameters):
    start: int | None = Field(None, ge=1, le=10**9)  # a place to show, as links with a cursor have it


@blueprint.app_template_global()
def ranking_url(type: str, **others: str | int | None) -> str:
    """Of a ranking of that type."""
    return url_for("movie_rankings.show", **others, type=None if type == MOVIE_TYPE else type)  # type: ignore[arg-type]


@blueprint.app_template_global()
def place_url(genre: str, place: int, type: str = MOVIE_TYPE) -> str:
    page = (place - 1) // RankingParameters.model_fields["limit"].default + 1
    return ranking_url(type, genre=genre, page=page if page > 1 else None, _anchor=f"place-{place}")


@blueprint.get("/movie_rankings")
def show() -> Response:
    view, (asked, faults) = page_view(), read_filters(PageParameters)
    fields, asked.type = view.fields(), asked.type.strip().lower()
    if asked.by == "trending":
        asked.order = "best"  # its other end is of movies with a vote or two, and not of those that are fading
    controls, left_out = read_controls(backend().settings.shown_attributes, fields, request.args)
    chosen = all_of(*(control.term for control in controls if control.term))
    query = asked.query(fields).filtered(chosen, fields)
    page = (asked.start - 1) // asked.limit + 1 if asked.start else asked.page
    entries, _, total = view.rankings(query, asked.limit, page=page)
    genres = [fields.find_genre(genre) or genre for genre in asked.genres()]
    kept = asked.model_dump(exclude={"cursor", "start", "page"}, exclude_defaults=True)
    kept |= {"genre": genres} | {control.parameter: control.text for control in controls if control.term}
    html = render_template(
        "rankings.html",
        asked=asked,
        faults=faults + left_out,
        days=query.recent_days,
        genres=genres,
        known_genres=fields.genres,
        known_types=list(fields.choices("type", "text")),
        filter_names_type=any(term.name == "type" for term in terms_of(parse_filter(asked.filter))),
        controls=controls,
        unknown={} if total else _unknown_names(view.table(), asked),
        has_matches=bool(total) or view.table().passing(all_of(asked.wanted(), chosen)).any(),
        prior_votes=view.generation.prior.votes,
        entries=entries,
        total=total,
        page=page,
        pages=-(-total // asked.limit),
        link=partial(url_for, ".show", **kept),
    )
    return _never_kept(Response(html, 400 if faults or left_out else 200))


def _never_kept(response: Response) -> Response:
    """Back would show a kept page with its filters as they were left, above the list from before they applied."""
    response.cache_control.no_store = True
    if "" in request.args.values():  # only the form without its script sends blanks
        # Chromium keeps even such a page, until a cookie changes.
        response.set_cookie("filtered", "1", max_age=1, path=request.script_root or "/", httponly=True, samesite="Lax")
    return response


def _unknown_names(table: MovieTable, asked: PageParameters) -> dict[str, list[str]]:
    """Of each parameter, the values that nothing on the site has."""
    given = {"type": filter(None, [asked.type]), "genre": asked.genres(), "person": asked.person, "tag": asked.tag}
    return {
        name: unknown
        for name, values in given.items()
        if (unknown := [one for one in values if not table.passing(Term(name, "=", (one,)), of_any_type=True).any()])
    }
