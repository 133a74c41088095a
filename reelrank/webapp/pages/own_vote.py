"""A visitor's own vote. Their cookie remembers the last few, so a page can show one that is still on its way."""

import zlib
from typing import Literal, NamedTuple

from flask import session

from reelrank.domain.events import Event
from reelrank.domain.scale import Scale
from reelrank.domain.times import now_ms
from reelrank.serving.queries import Vote

_REMEMBERED = 20
_LATE_MS = 10_000
_MAX_STARS = 10
_MAX_BUTTONS = 11


class OwnVote(NamedTuple):
    rating: float | None
    state: Literal["counted", "pending", "late"]


def remember(event: Event) -> None:
    earlier = [sent for sent in session.get("sent", []) if sent[0] != _short(event.movie_id)]
    session["sent"] = [[_short(event.movie_id), event.rating, event.time_ms], *earlier][:_REMEMBERED]


def own_vote(movie_id: str, counted: Vote | None) -> OwnVote:
    for short_id, rating, time_ms in session.get("sent", []):
        has_landed = counted.time_ms >= time_ms if counted else rating is None
        if short_id == _short(movie_id) and not has_landed:
            return OwnVote(rating, "late" if now_ms() - time_ms > _LATE_MS else "pending")
    return OwnVote(counted.rating if counted else None, "counted")


def fits_stars(scale: Scale) -> bool:
    """Whether each rating can be a star or half of one. Other scales get a number field."""
    is_whole = scale.step in (0.5, 1) and scale.minimum in (0, scale.step) and scale.maximum % 1 == 0
    return is_whole and scale.maximum <= _MAX_STARS and scale.levels <= _MAX_BUTTONS


def _short(movie_id: str) -> int:
    """Ids can be long, and a cookie holds 4 KB."""
    return zlib.crc32(movie_id.encode())
