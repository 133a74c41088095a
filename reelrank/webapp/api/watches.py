"""Sending, deleting and listing users' watches."""

import msgspec
from apiflask import APIBlueprint
from flask import Response

from reelrank.domain.events import EventType
from reelrank.webapp.api.bodies import read_items
from reelrank.webapp.api.users import DatedMovie, Paging, When, accept, list_section
from reelrank.webapp.response.json_answers import PagedResults, Receipt, documented
from reelrank.webapp.voting import new_event

watches_api = APIBlueprint("watches", __name__, url_prefix="/api")


class NewWatch(msgspec.Struct):
    """`timestamp` is epoch seconds or ISO 8601, and the time of receipt if left out."""

    user_id: str | int
    movie_id: str | int
    timestamp: str | float | None = None


@watches_api.post("/watches")
@documented(watches_api, Receipt, status=202, takes=NewWatch | list[NewWatch], access="write")
def post_watches() -> Response:
    """Send one watch, or a list that is taken whole or not at all."""
    return accept(
        read_items(NewWatch, lambda new: new_event(EventType.WATCH, new.user_id, new.movie_id, new.timestamp))
    )


@watches_api.delete("/watches/<segment:user_id>/<segment:movie_id>")
@watches_api.input(When, location="query", arg_name="asked")
@documented(watches_api, Receipt, status=202, access="write")
def delete_watch(user_id: str, movie_id: str, asked: When) -> Response:
    """Take back all of a user's watches of a movie so far."""
    return accept([new_event(EventType.UNWATCH, user_id, movie_id, asked.timestamp)])


@watches_api.get("/users/<id:user_id>/watches")
@watches_api.input(Paging, location="query", arg_name="asked")
@documented(watches_api, PagedResults[DatedMovie], access="read")
def get_user_watches(user_id: str, asked: Paging) -> Response:
    """A user's latest watch of each movie, newest first."""
    return list_section(user_id, "watches", asked)
