"""Sending, withdrawing and listing users' ratings and watches."""

import msgspec
from apiflask import APIBlueprint
from flask import Response

from reelrank.domain.events import Event
from reelrank.domain.ids import clean_user_id
from reelrank.domain.scale import Scale
from reelrank.domain.times import format_timestamp
from reelrank.webapp.access import limit_api_write, require_api_access
from reelrank.webapp.api.bodies import read_items
from reelrank.webapp.backend import backend, live_view
from reelrank.webapp.parameters import Limit, Parameters
from reelrank.webapp.responses import PagedResults, documented, json_response
from reelrank.webapp.voting import home_scale, record, vote_event, watch_event

ratings_api = APIBlueprint("ratings", __name__, url_prefix="/api")
ratings_api.before_request(require_api_access)
watches_api = APIBlueprint("watches", __name__, url_prefix="/api")
watches_api.before_request(require_api_access)


class NewRating(msgspec.Struct):
    """`timestamp` is epoch seconds or ISO 8601, and the time of receipt if left out."""

    user_id: str | int
    movie_id: str | int
    rating: float
    timestamp: str | float | None = None


class Receipt(msgspec.Struct):
    """The events are durable in the log. They count once the stream has applied them."""

    accepted: int


class UserRating(msgspec.Struct):
    movie_id: str
    rating: float
    timestamp: str


class Paging(Parameters):
    limit: Limit = 100
    cursor: str = ""


@ratings_api.post("/ratings")
@documented(
    ratings_api,
    Receipt,
    status=202,
    takes=NewRating | list[NewRating],
    keyed=True,
    errors=[400, 403, 413, 415, 429, 503],
)
def post_ratings() -> Response:
    """Send one rating, or a list that is taken whole or not at all."""
    scale = home_scale()
    events = read_items(NewRating, lambda new: vote_event(scale, new.user_id, new.movie_id, new.rating, new.timestamp))
    return _accept(events, scale)


@ratings_api.delete("/ratings/<id:user_id>/<id:movie_id>")
@documented(ratings_api, Receipt, status=202, keyed=True, errors=[400, 403, 429, 503])
def withdraw_rating(user_id: str, movie_id: str) -> Response:
    """Withdraw a user's rating of a movie."""
    scale = home_scale()
    return _accept([vote_event(scale, user_id, movie_id, None)], scale)


@ratings_api.get("/users/<id:user_id>/ratings")
@ratings_api.input(Paging, location="query", arg_name="asked")
@documented(ratings_api, PagedResults[UserRating], keyed=True, errors=[403, 503])
def get_user_ratings(user_id: str, asked: Paging) -> Response:
    """A user's current ratings, newest first."""
    votes, following = live_view().votes(clean_user_id(user_id), asked.limit, asked.cursor)
    ratings = [UserRating(vote.movie_id, vote.rating, format_timestamp(vote.time_ms)) for vote in votes]
    return json_response(PagedResults(ratings, following))


def _accept(events: list[Event], scale: Scale) -> Response:
    limit_api_write(event.user_id for event in events)
    record(events, scale)
    return json_response(Receipt(len(events)), 202)


class NewWatch(msgspec.Struct):
    """`timestamp` is epoch seconds or ISO 8601, and the time of receipt if left out."""

    user_id: str | int
    movie_id: str | int
    timestamp: str | float | None = None


class UserWatch(msgspec.Struct):
    movie_id: str
    timestamp: str


@watches_api.post("/watches")
@documented(
    watches_api, Receipt, status=202, takes=NewWatch | list[NewWatch], keyed=True, errors=[400, 403, 413, 415, 429, 503]
)
def post_watches() -> Response:
    """Send one watch, or a list that is taken whole or not at all."""
    events = read_items(NewWatch, lambda new: watch_event(new.user_id, new.movie_id, new.timestamp))
    limit_api_write(event.user_id for event in events)
    backend().log.send(events)
    return json_response(Receipt(len(events)), 202)


@watches_api.get("/users/<id:user_id>/watches")
@watches_api.input(Paging, location="query", arg_name="asked")
@documented(watches_api, PagedResults[UserWatch], keyed=True, errors=[403, 503])
def get_user_watches(user_id: str, asked: Paging) -> Response:
    """A user's latest watch of each movie, newest first."""
    watches, following = live_view().watches(clean_user_id(user_id), asked.limit, asked.cursor)
    results = [UserWatch(watch.movie_id, format_timestamp(watch.time_ms)) for watch in watches]
    return json_response(PagedResults(results, following))
