"""A list of recommendations that a user was given, and its JSON, as docs/experiments.md specifies it."""

from typing import Annotated

import msgspec

from reelrank.domain.errors import InvalidEvent, Reason

SERVED_VERSION = 1

_YEAR_9999_MS = 253_370_764_800_000


class ServedList(msgspec.Struct, frozen=True, gc=False):
    user_id: str
    time_ms: Annotated[int, msgspec.Meta(ge=0, lt=_YEAR_9999_MS)]
    model: str  # the label of the version that really made the list
    movie_ids: list[str]
    experiment: str | None = None
    arm: str | None = None  # the label that the experiment assigned
    fallback: bool = False  # popularity stood in, because the assigned model failed
    failed: bool = False  # the assigned model raised, timed out or could not load
    latency_ms: float = 0.0
    v: int = SERVED_VERSION


_decode = msgspec.json.Decoder(ServedList).decode
encode_served = msgspec.json.Encoder().encode


def decode_served(payload: bytes) -> ServedList:
    """Raises `InvalidEvent`."""
    try:
        served = _decode(payload)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InvalidEvent(Reason.MALFORMED, "served list", f"is not readable: {error}") from None
    if served.v != SERVED_VERSION:
        raise InvalidEvent(Reason.UNKNOWN_VERSION, "v", f"must be {SERVED_VERSION}")
    return served
