"""From a vote or a watch, sent to the API or from a page, to a durable event."""

from collections.abc import Sequence

from flask import g

from reelrank.domain.errors import Unavailable
from reelrank.domain.events import Event, EventType, Profile, checked_event
from reelrank.domain.scale import HALF_STARS, Scale
from reelrank.domain.times import parse_timestamp
from reelrank.serving.queries import NothingPublished
from reelrank.serving.schema.generation_pointer import OutdatedStore
from reelrank.webapp.backend import backend, live_view
from reelrank.webapp.receipts import receipt_at

_MAX_STARS = 10
_MAX_BUTTONS = 11


def home_scale() -> Scale:
    """The manifest comes first, so that votes are taken while the store is down."""
    try:
        g.settled_scale = settled = backend().master.known_scale()
        return settled or live_view().generation.scale
    except (NothingPublished, OutdatedStore):
        return HALF_STARS


def vote_event(
    scale: Scale, user_id: str | int, movie_id: str | int, rating: float | None, timestamp: str | float | None = None
) -> Event:
    """Without a rating it is a withdrawal. Raises `InvalidEvent`."""
    event_type = EventType.WITHDRAWAL if rating is None else EventType.RATING
    return new_event(event_type, user_id, movie_id, timestamp, rating, scale)


def new_event(
    event_type: EventType,
    user_id: str | int,
    movie_id: str | int,
    timestamp: str | float | None = None,
    rating: float | None = None,
    scale: Scale = HALF_STARS,  # only a rating has a use for it
) -> Event:
    received_ms = backend().clock.received_ms(user_id, movie_id)
    time_ms = None if timestamp is None else parse_timestamp(timestamp)
    return checked_event(
        event_type, user_id, movie_id, scale=scale, received_ms=received_ms, rating=rating, time_ms=time_ms
    )


def record(events: Sequence[Event | Profile], scale: Scale | None = None) -> str:
    """Returns the receipt. Votes come with their scale."""
    if events and scale:
        settle_scale(scale)
    return receipt_at(backend().log.send(events))


def settle_scale(scale: Scale) -> None:
    """Call it before votes are sent."""
    if g.get("settled_scale") == scale:  # as `home_scale` read it for this request
        return
    try:
        backend().master.settle_scale(scale)
    except Unavailable:
        # This worker never saw the manifest. A generation that has votes was built on the settled scale.
        if not live_view().table().counts.any():
            raise


def fits_stars(scale: Scale) -> bool:
    """Whether each rating can be a star or half of one. Other scales get a number field."""
    is_whole = scale.step in (0.5, 1) and scale.minimum in (0, scale.step) and scale.maximum % 1 == 0
    return is_whole and scale.maximum <= _MAX_STARS and scale.levels <= _MAX_BUTTONS
