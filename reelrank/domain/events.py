"""Live events and their JSON, as docs/reference/events.md specifies it."""

from collections.abc import Callable
from enum import StrEnum
from typing import Protocol, TypeVar

import msgspec

from reelrank.domain.errors import InvalidEvent, Reason
from reelrank.domain.ids import MAX_ID_LENGTH, clean_movie_id, clean_user_id, is_id
from reelrank.domain.scale import Scale
from reelrank.domain.times import DAY_MS

EVENT_VERSION = 1
MAX_EVENT_BYTES = 16_384


class EventType(StrEnum):
    RATING = "rating"
    WITHDRAWAL = "withdrawal"
    WATCH = "watch"


class Event(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """Always valid: `checked_event` and `decode_event` are the ways to make one from outside data."""

    v: int
    type: EventType
    user_id: str
    movie_id: str
    time_ms: int
    received_ms: int
    rating: float | None = None
    kind: str | None = None
    show: str | None = None


class _Incoming(msgspec.Struct, gc=False):
    """What another program may write: numeric ids, and no times."""

    type: EventType
    user_id: str | int
    movie_id: str | int
    v: int = EVENT_VERSION
    time_ms: int | None = None
    received_ms: int | None = None
    rating: float | None = None
    kind: str | None = None
    show: str | None = None


class _AboutMovie(msgspec.Struct, gc=False):
    movie_id: str | int


class _Versioned(Protocol):
    @property
    def v(self) -> int: ...


_Record = TypeVar("_Record", bound=_Versioned)

_UNREADABLE = msgspec.DecodeError, UnicodeDecodeError, RecursionError
_decode_about_movie = msgspec.json.Decoder(_AboutMovie).decode
_decode_incoming = msgspec.json.Decoder(_Incoming).decode
encode_event = msgspec.json.Encoder().encode


def checked_event(
    event_type: EventType,
    user_id: str | int,
    movie_id: str | int,
    *,
    scale: Scale,
    received_ms: int,
    rating: float | None = None,
    time_ms: int | None = None,
    kind: str | None = None,
    show: str | None = None,
) -> Event:
    """Raises `InvalidEvent`, which names the field."""
    user_id, movie_id = clean_user_id(user_id), clean_movie_id(movie_id)
    if event_type is not EventType.RATING:
        rating = None
    elif rating is None:
        raise InvalidEvent(Reason.BAD_RATING, "rating", "is required")
    else:
        scale.steps(rating)
    if time_ms is None:
        time_ms = received_ms
    elif time_ms < 0:
        raise InvalidEvent(Reason.BAD_TIME, "timestamp", "is before 1970")
    elif time_ms > received_ms + DAY_MS:
        raise InvalidEvent(Reason.FUTURE_TIME, "timestamp", "is more than a day ahead")
    if (kind and not is_id(kind)) or (show and not is_id(show)):
        raise InvalidEvent(Reason.MALFORMED, "kind and show", f"must be plain text of up to {MAX_ID_LENGTH} characters")
    # A time left in the future would beat the user's next vote.
    time_ms = min(time_ms, received_ms)
    return Event(EVENT_VERSION, event_type, user_id, movie_id, time_ms, received_ms, rating, kind or None, show or None)


def movie_id_in(payload: bytes) -> str | None:
    """That of `decode_event`, if the event is valid, at a fraction of the cost."""
    try:
        return str(_decode_about_movie(payload).movie_id).strip() if len(payload) <= MAX_EVENT_BYTES else None
    except _UNREADABLE:
        return None


def decode_versioned(decode: Callable[[bytes], _Record], payload: bytes, what: str, version: int) -> _Record:
    """A record of any of the site's logs. Raises `InvalidEvent`."""
    try:
        record = decode(payload)
    except _UNREADABLE as error:
        raise InvalidEvent(Reason.MALFORMED, what, f"is not readable: {error}") from None
    if record.v != version:
        raise InvalidEvent(Reason.UNKNOWN_VERSION, "v", f"must be {version}")
    return record


def decode_event(payload: bytes, logged_ms: int, scale: Scale) -> Event:
    """Read one record of the log. The result depends on stored values alone, never on the reader's clock."""
    if len(payload) > MAX_EVENT_BYTES:
        raise InvalidEvent(Reason.MALFORMED, "event", f"is over {MAX_EVENT_BYTES} bytes")
    raw = decode_versioned(_decode_incoming, payload, "event", EVENT_VERSION)
    received_ms = logged_ms if raw.received_ms is None else raw.received_ms
    if not 0 <= received_ms <= logged_ms + DAY_MS:
        raise InvalidEvent(Reason.BAD_TIME, "received_ms", "is before 1970, or over a day ahead of the log's clock")
    return checked_event(
        raw.type,
        raw.user_id,
        raw.movie_id,
        scale=scale,
        received_ms=received_ms,
        rating=raw.rating,
        time_ms=raw.time_ms,
        kind=raw.kind,
        show=raw.show,
    )
