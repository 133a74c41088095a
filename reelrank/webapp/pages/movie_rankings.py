"""The page of the best and worst movies."""

from functools import partial

from apiflask import APIBlueprint
from flask import render_template, url_for
from pydantic import Field

from reelrank.serving.cursors import CursorExpired, Page
from reelrank.webapp.movies import RankingParameters, ranking_page
from reelrank.webapp.pages.layout import page_view

blueprint = APIBlueprint("movie_rankings", __name__, enable_openapi=False)


class NumberedRanking(RankingParameters):
    start: int = Field(1, ge=1, le=10**9)  # a cursor does not know how many movies came before it


@blueprint.get("/movie_rankings")
@blueprint.input(NumberedRanking, location="query", arg_name="asked")
def show(asked: NumberedRanking) -> tuple[str, int]:
    view = page_view()
    try:
        page, has_expired = ranking_page(view, asked), False
    except CursorExpired:
        page, has_expired = Page([], None), True
    html = render_template(
        "rankings.html",
        asked=asked,
        genre=view.find_genre(asked.genre),
        generation=view.generation,
        genres=view.fields().genres,
        page=page,
        has_expired=has_expired,
        first_place=asked.start if asked.cursor else 1,
        link=partial(url_for, ".show", **asked.model_dump(exclude={"cursor", "start"}, exclude_defaults=True)),
    )
    return html, 410 if has_expired else 200
