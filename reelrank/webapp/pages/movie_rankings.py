"""The page of rankings. Its pages go by number, so a link to one outlasts any batch."""

from functools import partial

from apiflask import APIBlueprint
from flask import render_template, url_for
from pydantic import Field

from reelrank.webapp.movies import RankingParameters
from reelrank.webapp.pages.forms import read_filters
from reelrank.webapp.pages.layout import page_view

blueprint = APIBlueprint("movie_rankings", __name__, enable_openapi=False)


class PageParameters(RankingParameters):
    start: int | None = Field(None, ge=1, le=10**9)  # a place to show, as links with a cursor have it


@blueprint.app_template_global()
def place_url(genre: str, place: int) -> str:
    page = (place - 1) // RankingParameters.model_fields["limit"].default + 1
    return url_for("movie_rankings.show", genre=genre, page=page if page > 1 else None, _anchor=f"place-{place}")


@blueprint.get("/movie_rankings")
def show() -> tuple[str, int]:
    view, (asked, faults) = page_view(), read_filters(PageParameters)
    query, known = asked.query(view.fields()), view.fields().genres
    page = (asked.start - 1) // asked.limit + 1 if asked.start else asked.page
    entries, _, total = view.rankings(query, asked.limit, page=page)
    genres = [view.fields().find_genre(genre) or genre for genre in asked.genres()]
    kept = asked.model_dump(exclude={"cursor", "start", "page"}, exclude_defaults=True)
    kept["genre"] = genres
    html = render_template(
        "rankings.html",
        asked=asked,
        faults=faults,
        days=query.recent_days,
        genres=genres,
        known_genres=known,
        unknown_genres=[genre for genre in genres if genre not in known],
        prior_votes=view.generation.prior.votes,
        entries=entries,
        total=total,
        page=page,
        pages=-(-total // asked.limit),
        link=partial(url_for, ".show", **kept),
    )
    return html, 400 if faults else 200
