"""From a vote or a watch, sent to the API or from a page, to a durable event."""

from collections.abc import Sequence

from reelrank.domain.events import Event, EventType, checked_event
from reelrank.domain.scale import HALF_STARS, Scale
from reelrank.domain.times import parse_timestamp
from reelrank.serving.queries import NothingPublished
from reelrank.webapp.backend import backend, live_view


def home_scale() -> Scale:
    """The manifest comes first, so that votes are taken while the store is down."""
    try:
        return backend().master.manifest().scale or live_view().generation.scale
    except NothingPublished:
        return HALF_STARS


def vote_event(
    scale: Scale, user_id: str | int, movie_id: str | int, rating: float | None, timestamp: str | float | None = None
) -> Event:
    """Without a rating it is a withdrawal. Raises `InvalidEvent`."""
    event_type = EventType.WITHDRAWAL if rating is None else EventType.RATING
    return _event(event_type, scale, user_id, movie_id, rating, timestamp)


def watch_event(user_id: str | int, movie_id: str | int, timestamp: str | float | None) -> Event:
    return _event(EventType.WATCH, HALF_STARS, user_id, movie_id, None, timestamp)  # it has no use for the scale


def record(events: Sequence[Event], scale: Scale) -> None:
    """An erased user's old votes are dropped here, or the log would hold their id again."""
    erased = backend().runtime.home.erased.read()
    if kept := [event for event in events if not erased.covers(event.user_id, event.time_ms)]:
        backend().master.settle_scale(scale)
        backend().log.send(kept)


def _event(
    event_type: EventType,
    scale: Scale,
    user_id: str | int,
    movie_id: str | int,
    rating: float | None,
    timestamp: str | float | None,
) -> Event:
    return checked_event(
        event_type,
        user_id,
        movie_id,
        scale=scale,
        received_ms=backend().clock.received_ms(user_id, movie_id),
        rating=rating,
        time_ms=None if timestamp is None else parse_timestamp(timestamp),
    )
