"""A member's watchlist, and the movies that they have dismissed."""

from apiflask import APIBlueprint
from flask import Response

from reelrank.domain.events import EventType
from reelrank.webapp.api.users import DatedMovie, Paging, When, accept, list_section
from reelrank.webapp.response.json_answers import PagedResults, Receipt, documented
from reelrank.webapp.voting import new_event

blueprint = APIBlueprint("lists", __name__, url_prefix="/api/users/<segment:user_id>")


@blueprint.get("/watchlist")
@blueprint.input(Paging, location="query", arg_name="asked")
@documented(blueprint, PagedResults[DatedMovie], access="read")
def get_watchlist(user_id: str, asked: Paging) -> Response:
    """The movies that a user means to watch, newest first."""
    return list_section(user_id, "watchlist", asked)


@blueprint.put("/watchlist/<segment:movie_id>")
@blueprint.input(When, location="query", arg_name="asked")
@documented(blueprint, Receipt, status=202, access="write")
def add_to_watchlist(user_id: str, movie_id: str, asked: When) -> Response:
    """Put a movie on a user's watchlist."""
    return accept([new_event(EventType.WATCHLIST, user_id, movie_id, asked.timestamp)])


@blueprint.delete("/watchlist/<segment:movie_id>")
@blueprint.input(When, location="query", arg_name="asked")
@documented(blueprint, Receipt, status=202, access="write")
def remove_from_watchlist(user_id: str, movie_id: str, asked: When) -> Response:
    """Take a movie off a user's watchlist."""
    return accept([new_event(EventType.UNWATCHLIST, user_id, movie_id, asked.timestamp)])


@blueprint.get("/dismissed")
@blueprint.input(Paging, location="query", arg_name="asked")
@documented(blueprint, PagedResults[DatedMovie], access="read")
def get_dismissed(user_id: str, asked: Paging) -> Response:
    """The movies that a user is not interested in, newest first."""
    return list_section(user_id, "dismissed", asked)


@blueprint.put("/dismissed/<segment:movie_id>")
@blueprint.input(When, location="query", arg_name="asked")
@documented(blueprint, Receipt, status=202, access="write")
def dismiss(user_id: str, movie_id: str, asked: When) -> Response:
    """Never recommend a movie to a user."""
    return accept([new_event(EventType.DISMISS, user_id, movie_id, asked.timestamp)])


@blueprint.delete("/dismissed/<segment:movie_id>")
@blueprint.input(When, location="query", arg_name="asked")
@documented(blueprint, Receipt, status=202, access="write")
def undismiss(user_id: str, movie_id: str, asked: When) -> Response:
    """Let a dismissed movie be recommended again."""
    return accept([new_event(EventType.UNDISMISS, user_id, movie_id, asked.timestamp)])
