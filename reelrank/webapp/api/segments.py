"""A movie's votes by segment."""

from apiflask import APIBlueprint
from flask import Response
from pydantic import Field

from reelrank.domain.profiles import field_name
from reelrank.webapp.backend import live_view
from reelrank.webapp.movies import SegmentFigures, breakdown, find_movie
from reelrank.webapp.request.parameters import Parameters, Text
from reelrank.webapp.response.json_answers import Results, documented, json_response

segments_api = APIBlueprint("segments", __name__, url_prefix="/api")


class By(Parameters):
    by: Text = Field("", description="Required. A field of the setting `segments`, such as `country`.")


@segments_api.get("/movies/<id:movie_id>/breakdown")
@segments_api.input(By, location="query", arg_name="asked")
@documented(segments_api, Results[SegmentFigures])
def get_breakdown(movie_id: str, asked: By) -> Response:
    """A movie's votes in each segment that has enough of them."""
    view = live_view()
    return json_response(Results(breakdown(view, find_movie(view, movie_id).movie.movie_id, field_name(asked.by))))
