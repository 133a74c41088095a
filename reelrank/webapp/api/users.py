"""What the routes about one user's movies share."""

from collections.abc import Sequence

import msgspec
from flask import Response, request
from pydantic import Field

from reelrank.domain.events import Event, Profile, Section
from reelrank.domain.ids import clean_user_id
from reelrank.domain.scale import Scale
from reelrank.domain.times import format_timestamp
from reelrank.serving.catalogue.movie_fields import MovieFields
from reelrank.serving.queries import Among
from reelrank.webapp.auth.access import limit_api_write
from reelrank.webapp.backend import backend, live_view
from reelrank.webapp.request.languages import shown_title
from reelrank.webapp.request.parameters import MAX_LIMIT, Limit, Parameters, listed_ids
from reelrank.webapp.response.json_answers import PagedResults, Receipt, json_response
from reelrank.webapp.voting import record


class Paging(Parameters):
    limit: Limit = Field(100, description="If it is left out, all of `movie_ids` are on one page.")
    cursor: str = ""
    movie_ids: list[str] = Field([], description=f"Only these, separated by commas: up to {MAX_LIMIT:,}.")

    def page(self) -> tuple[int, str, Among]:
        """An empty `movie_ids` is a grid without movies, and does not ask for all."""
        if "movie_ids" not in request.args:
            return self.limit, self.cursor, None
        limit = self.limit if "limit" in self.model_fields_set else MAX_LIMIT
        return limit, self.cursor, listed_ids("movie_ids", self.movie_ids)


class When(Parameters):
    timestamp: str | None = Field(None, description="When the user did it: epoch seconds or ISO 8601. By default, now.")


class DatedMovie(msgspec.Struct):
    """`title` is null for a movie that the catalogue lacks."""

    movie_id: str
    title: str | None
    timestamp: str


def accept(events: Sequence[Event | Profile], scale: Scale | None = None) -> Response:
    kept = admitted(events)
    return json_response(Receipt(len(kept), record(kept, scale), len(events) - len(kept)), 202)


def admitted(events: Sequence[Event | Profile]) -> list[Event | Profile]:
    """Charges the rate limit, and leaves out those from before their user was erased or merged away."""
    limit_api_write(event.user_id for event in events)
    if not (backdated := {event.user_id for event in events if event.time_ms < event.received_ms}):
        return list(events)
    void_ms = backend().master.void_until(backdated)
    return [event for event in events if event.time_ms > void_ms.get(event.user_id, -1)]


def list_section(user_id: str, section: Section, asked: Paging) -> Response:
    view = live_view()
    entries, following = view.listed(clean_user_id(user_id), section, *asked.page())
    fields = view.fields()
    movies = [DatedMovie(key, title_of(fields, key), format_timestamp(time_ms)) for key, time_ms in entries]
    return json_response(PagedResults(movies, following))


def title_of(fields: MovieFields, movie_id: str) -> str | None:
    return shown_title(movie) if (movie := fields.get(movie_id)) else None
