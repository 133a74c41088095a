"""Live events and their JSON, as docs/reference/events.md specifies it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import StrEnum
from typing import Any, Literal, Protocol, TypeVar, get_args

import msgspec

from reelrank.domain.errors import InvalidEvent, Reason
from reelrank.domain.ids import MAX_ID_LENGTH, clean_movie_id, clean_user_id, is_id
from reelrank.domain.movies import checked_fields, tidied
from reelrank.domain.profiles import Value, checked_profile_fields
from reelrank.domain.scale import Scale
from reelrank.domain.times import DAY_MS
from reelrank.domain.votes import event_version

EVENT_VERSION = 1
MAX_EVENT_BYTES = 16_384
MAX_EDIT_BYTES = 65_536
REJECTED = "rejected"  # the type of a record that stands for one which a relay could not read


class EventType(StrEnum):
    RATING = "rating"
    WITHDRAWAL = "withdrawal"
    WATCH = "watch"
    UNWATCH = "unwatch"
    WATCHLIST = "watchlist"
    UNWATCHLIST = "unwatchlist"
    DISMISS = "dismiss"
    UNDISMISS = "undismiss"


# The parts of a user's history. Each has two types of event: the even code adds a movie, and the odd one removes it.
Section = Literal["votes", "watches", "watchlist", "dismissed"]
SECTIONS: tuple[Section, ...] = get_args(Section)
TYPE_CODES = {event_type: code for code, event_type in enumerate(EventType)}  # they are stored
TYPES = list(EventType)


def event_type_in(section: Section, *, is_removal: bool = False) -> EventType:
    return TYPES[2 * SECTIONS.index(section) + is_removal]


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

    @property
    def section(self) -> Section:
        return SECTIONS[TYPE_CODES[self.type] // 2]

    @property
    def is_removal(self) -> bool:
        return TYPE_CODES[self.type] % 2 == 1

    def version(self, scale: Scale) -> int:
        return event_version(self.time_ms, 0 if self.rating is None else scale.steps(self.rating), self.is_removal)


class Edit(msgspec.Struct, frozen=True, tag="edit"):
    """`fields` are from `checked_fields`."""

    movie_id: str
    fields: dict[str, Any]
    time_ms: int
    editor: str = ""
    v: int = EVENT_VERSION


class Ban(msgspec.Struct, frozen=True, tag="ban"):
    user_id: str
    banned: bool
    time_ms: int
    v: int = EVENT_VERSION

    @property
    def version(self) -> int:
        return event_version(self.time_ms, 0, not self.banned)


class Profile(msgspec.Struct, frozen=True, tag="profile"):
    """Sets some fields of a user's profile, and None clears one. `checked_profile` makes one from outside data."""

    user_id: str
    fields: dict[str, Value | None]
    time_ms: int
    received_ms: int
    v: int = EVENT_VERSION


Logged = Event | Edit | Ban | Profile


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


class _IncomingProfile(msgspec.Struct, tag="profile"):
    user_id: str | int
    fields: dict[str, Any]
    v: int = EVENT_VERSION
    time_ms: int | None = None
    received_ms: int | None = None


class _Rejected(msgspec.Struct):
    reason: Reason
    detail: str
    subject: Literal["ratings", "edits", "profiles"] = "ratings"
    v: int = EVENT_VERSION


class Subject(msgspec.Struct, gc=False):
    type: str = ""
    movie_id: str | int = ""


class _Versioned(Protocol):
    @property
    def v(self) -> int: ...


_Record = TypeVar("_Record", bound=_Versioned)

_UNREADABLE = msgspec.DecodeError, UnicodeDecodeError, RecursionError
_decode_subject = msgspec.json.Decoder(Subject).decode
_decode_change = msgspec.json.Decoder(Edit | Ban).decode
_decode_profile = msgspec.json.Decoder(_IncomingProfile).decode
_decode_rejected = msgspec.json.Decoder(_Rejected).decode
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
    time_ms = checked_time(time_ms, received_ms)
    if (kind and not is_id(kind)) or (show and not is_id(show)):
        raise InvalidEvent(Reason.MALFORMED, "kind and show", f"must be plain text of up to {MAX_ID_LENGTH} characters")
    return Event(EVENT_VERSION, event_type, user_id, movie_id, time_ms, received_ms, rating, kind or None, show or None)


def checked_profile(
    user_id: str | int, fields: Mapping[str, Any], *, received_ms: int, time_ms: int | None = None
) -> Profile:
    """Raises `InvalidEvent`, which names the field."""
    time_ms = checked_time(time_ms, received_ms)
    profile = Profile(clean_user_id(user_id), checked_profile_fields(fields), time_ms, received_ms)
    if len(encode_event(profile)) > MAX_EVENT_BYTES:
        raise InvalidEvent(Reason.MALFORMED, "fields", f"are over {MAX_EVENT_BYTES} bytes together")
    return profile


def checked_time(time_ms: int | None, received_ms: int, field: str = "timestamp") -> int:
    if time_ms is None:
        return received_ms
    if time_ms < 0:
        raise InvalidEvent(Reason.BAD_TIME, field, "is before 1970")
    if time_ms > received_ms + DAY_MS:
        raise InvalidEvent(Reason.FUTURE_TIME, field, "is more than a day ahead")
    return min(time_ms, received_ms)  # a time left in the future would beat the user's next event


def subject_of(payload: bytes) -> Subject:
    """What a record is about, if it is valid, at a fraction of the cost of decoding it."""
    try:
        return _decode_subject(payload) if len(payload) <= MAX_EDIT_BYTES else Subject()
    except _UNREADABLE:
        return Subject()


def rejected_subject(payload: bytes) -> str:
    """What a record that was refused counts as. One whose type cannot be read counts as a rating."""
    if (record_type := subject_of(payload).type) == REJECTED:
        with suppress(*_UNREADABLE):
            return _decode_rejected(payload).subject
    return {"watch": "watches", "unwatch": "watches", "profile": "profiles"}.get(record_type, "ratings")


def decode_versioned(decode: Callable[[bytes], _Record], payload: bytes, what: str, version: int) -> _Record:
    """A record of any of the site's logs. Raises `InvalidEvent`."""
    try:
        record = decode(payload)
    except _UNREADABLE as error:
        raise InvalidEvent(Reason.MALFORMED, what, f"is not readable: {error}") from None
    if record.v != version:
        raise InvalidEvent(Reason.UNKNOWN_VERSION, "v", f"must be {version}")
    return record


def decode_event(payload: bytes, logged_ms: int, scale: Scale) -> Logged:
    """Read one record of the log. The result depends on stored values alone, never on the reader's clock."""
    try:
        return _decode_users_event(payload, logged_ms, scale)
    except InvalidEvent:
        if (record_type := subject_of(payload).type) not in ("edit", "ban", "profile", REJECTED):
            raise
    if record_type == REJECTED:
        rejected = decode_versioned(_decode_rejected, payload, "event", EVENT_VERSION)
        raise InvalidEvent(rejected.reason, "from", tidied(rejected.detail[:600]))
    if record_type == "profile":
        raw = decode_versioned(_decode_profile, payload, "event", EVENT_VERSION)
        received_ms = _checked_receipt(raw.received_ms, logged_ms)
        return checked_profile(raw.user_id, raw.fields, received_ms=received_ms, time_ms=raw.time_ms)
    change: Edit | Ban = decode_versioned(_decode_change, payload, "event", EVENT_VERSION)
    if not 0 <= change.time_ms <= logged_ms + DAY_MS:
        raise InvalidEvent(Reason.BAD_TIME, "time_ms", "is before 1970, or over a day ahead of the log's clock")
    if isinstance(change, Ban):
        return Ban(clean_user_id(change.user_id), change.banned, change.time_ms)
    editor = tidied(change.editor)[:MAX_ID_LENGTH]
    return Edit(clean_movie_id(change.movie_id), checked_fields(change.fields), change.time_ms, editor)


def _decode_users_event(payload: bytes, logged_ms: int, scale: Scale) -> Event:
    if len(payload) > MAX_EVENT_BYTES:
        raise InvalidEvent(Reason.MALFORMED, "event", f"is over {MAX_EVENT_BYTES} bytes")
    raw = decode_versioned(_decode_incoming, payload, "event", EVENT_VERSION)
    return checked_event(
        raw.type,
        raw.user_id,
        raw.movie_id,
        scale=scale,
        received_ms=_checked_receipt(raw.received_ms, logged_ms),
        rating=raw.rating,
        time_ms=raw.time_ms,
        kind=raw.kind,
        show=raw.show,
    )


def _checked_receipt(received_ms: int | None, logged_ms: int) -> int:
    if received_ms is None:
        return logged_ms
    if not 0 <= received_ms <= logged_ms + DAY_MS:
        raise InvalidEvent(Reason.BAD_TIME, "received_ms", "is before 1970, or over a day ahead of the log's clock")
    return received_ms
