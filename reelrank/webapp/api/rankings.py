"""Genres and their rankings."""

from apiflask import APIBlueprint
from flask import Response

from reelrank.serving.rows import RankedMovie
from reelrank.webapp.backend import Backend, live_view
from reelrank.webapp.movies import RankingParameters, ranking_page
from reelrank.webapp.responses import PagedResults, Results, documented, json_response
from reelrank.webapp.shortcut import with_shortcut

blueprint = APIBlueprint("rankings", __name__, url_prefix="/api")


@blueprint.get("/genres")
@documented(blueprint, Results[str], errors=[503])
def get_genres() -> Response:
    """The catalogue's genres."""
    return json_response(Results(live_view().generation.genres))


@blueprint.get("/rankings")
@documented(blueprint, PagedResults[RankedMovie], errors=[410, 503])
@with_shortcut(blueprint, RankingParameters)
def get_rankings(backend: Backend, asked: RankingParameters) -> PagedResults[RankedMovie]:
    """The best or worst movies of a genre."""
    return PagedResults(*ranking_page(backend.queries.live(), asked))
