"""Genres and their rankings."""

from apiflask import APIBlueprint
from flask import Response

from reelrank.serving.rows import RankedMovie
from reelrank.webapp.backend import live_view
from reelrank.webapp.movies import RankingParameters, ranking_page
from reelrank.webapp.responses import PagedResults, Results, documented, json_response

blueprint = APIBlueprint("rankings", __name__, url_prefix="/api")


@blueprint.get("/genres")
@documented(blueprint, Results[str], errors=[503])
def get_genres() -> Response:
    """The catalogue's genres."""
    return json_response(Results(live_view().generation.genres))


@blueprint.get("/rankings")
@blueprint.input(RankingParameters, location="query", arg_name="asked")
@documented(blueprint, PagedResults[RankedMovie], errors=[410, 503])
def get_rankings(asked: RankingParameters) -> Response:
    """The best or worst movies of a genre."""
    return json_response(PagedResults(*ranking_page(live_view(), asked)))
