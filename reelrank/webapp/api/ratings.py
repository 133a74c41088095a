"""Sending, withdrawing and reading users' ratings."""

import msgspec
from apiflask import APIBlueprint
from flask import Response

from reelrank.domain.errors import Unknown
from reelrank.domain.ids import clean_movie_id, clean_user_id
from reelrank.domain.times import format_timestamp
from reelrank.serving.catalogue.movie_fields import MovieFields
from reelrank.serving.queries import Vote
from reelrank.webapp.api.bodies import read_items
from reelrank.webapp.api.users import DatedMovie, Paging, When, accept, title_of
from reelrank.webapp.backend import live_view
from reelrank.webapp.response.json_answers import PagedResults, Receipt, documented, json_response
from reelrank.webapp.voting import home_scale, vote_event

ratings_api = APIBlueprint("ratings", __name__, url_prefix="/api")


class NewRating(msgspec.Struct):
    """`timestamp` is epoch seconds or ISO 8601, and the time of receipt if left out."""

    user_id: str | int
    movie_id: str | int
    rating: float
    timestamp: str | float | None = None


class UserRating(DatedMovie):
    rating: float


@ratings_api.post("/ratings")
@documented(ratings_api, Receipt, status=202, takes=NewRating | list[NewRating], access="write")
def post_ratings() -> Response:
    """Send one rating, or a list that is taken whole or not at all."""
    scale = home_scale()
    events = read_items(NewRating, lambda new: vote_event(scale, new.user_id, new.movie_id, new.rating, new.timestamp))
    return accept(events, scale)


@ratings_api.get("/ratings/<id:user_id>/<id:movie_id>")
@documented(ratings_api, UserRating, access="read")
def get_rating(user_id: str, movie_id: str) -> Response:
    """A user's rating of a movie."""
    view = live_view()
    if (vote := view.vote(clean_user_id(user_id), clean_movie_id(movie_id))) is None:
        raise Unknown("This user has no rating of this movie.")
    return json_response(_shown(vote, view.fields()))


@ratings_api.delete("/ratings/<id:user_id>/<id:movie_id>")
@ratings_api.input(When, location="query", arg_name="asked")
@documented(ratings_api, Receipt, status=202, access="write")
def withdraw_rating(user_id: str, movie_id: str, asked: When) -> Response:
    """Withdraw a user's rating of a movie."""
    scale = home_scale()
    return accept([vote_event(scale, user_id, movie_id, None, asked.timestamp)], scale)


@ratings_api.get("/users/<id:user_id>/ratings")
@ratings_api.input(Paging, location="query", arg_name="asked")
@documented(ratings_api, PagedResults[UserRating], access="read")
def get_user_ratings(user_id: str, asked: Paging) -> Response:
    """A user's current ratings, newest first."""
    view = live_view()
    (votes, following), fields = view.votes(clean_user_id(user_id), *asked.page()), view.fields()
    return json_response(PagedResults([_shown(vote, fields) for vote in votes], following))


def _shown(vote: Vote, fields: MovieFields) -> UserRating:
    return UserRating(vote.movie_id, title_of(fields, vote.movie_id), format_timestamp(vote.time_ms), vote.rating)
