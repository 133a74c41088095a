"""Sending and listing what users have watched."""

import msgspec
from apiflask import APIBlueprint
from flask import Response

from reelrank.domain.ids import clean_user_id
from reelrank.domain.times import format_timestamp
from reelrank.webapp.access import limit_api_write, require_api_access
from reelrank.webapp.api.bodies import read_items
from reelrank.webapp.api.ratings import Paging, Receipt
from reelrank.webapp.backend import backend, live_view
from reelrank.webapp.responses import PagedResults, documented, json_response
from reelrank.webapp.voting import watch_event

blueprint = APIBlueprint("watches", __name__, url_prefix="/api")
blueprint.before_request(require_api_access)


class NewWatch(msgspec.Struct):
    """`timestamp` is epoch seconds or ISO 8601, and the time of receipt if left out."""

    user_id: str | int
    movie_id: str | int
    timestamp: str | float | None = None


class UserWatch(msgspec.Struct):
    movie_id: str
    timestamp: str


@blueprint.post("/watches")
@documented(
    blueprint, Receipt, status=202, takes=NewWatch | list[NewWatch], keyed=True, errors=[400, 403, 413, 415, 429, 503]
)
def post_watches() -> Response:
    """Send one watch, or a list that is taken whole or not at all."""
    events = read_items(NewWatch, lambda new: watch_event(new.user_id, new.movie_id, new.timestamp))
    limit_api_write(event.user_id for event in events)
    backend().log.send(events)
    return json_response(Receipt(len(events)), 202)


@blueprint.get("/users/<id:user_id>/watches")
@blueprint.input(Paging, location="query", arg_name="asked")
@documented(blueprint, PagedResults[UserWatch], keyed=True, errors=[403, 503])
def get_user_watches(user_id: str, asked: Paging) -> Response:
    """A user's latest watch of each movie, newest first."""
    watches, following = live_view().watches(clean_user_id(user_id), asked.limit, asked.cursor)
    results = [UserWatch(watch.movie_id, format_timestamp(watch.time_ms)) for watch in watches]
    return json_response(PagedResults(results, following))
