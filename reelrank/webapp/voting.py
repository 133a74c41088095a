"""From a vote or a watch, sent to the API or from a page, to a durable event.

A visitor's cookie remembers their last few votes, so that a page can show one that is still on its way.
"""

import zlib
from collections.abc import Sequence
from typing import Literal, NamedTuple

from flask import session

from reelrank.domain.errors import Unavailable
from reelrank.domain.events import Event, EventType, Section, checked_event
from reelrank.domain.scale import HALF_STARS, Scale
from reelrank.domain.times import now_ms, parse_timestamp
from reelrank.domain.votes import is_present, version_time_ms
from reelrank.serving.catalogue.memory_ranking import RankingQuery
from reelrank.serving.queries import NothingPublished, Vote
from reelrank.serving.schema.generation_pointer import OutdatedStore
from reelrank.webapp.backend import backend, live_view
from reelrank.webapp.receipts import receipt_at

_REMEMBERED = 20
_LATE_MS = 10_000
_MAX_STARS = 10
_MAX_BUTTONS = 11


def home_scale() -> Scale:
    """The manifest comes first, so that votes are taken while the store is down."""
    try:
        return backend().master.known_scale() or live_view().generation.scale
    except (NothingPublished, OutdatedStore):
        return HALF_STARS


def vote_event(
    scale: Scale, user_id: str | int, movie_id: str | int, rating: float | None, timestamp: str | float | None = None
) -> Event:
    """Without a rating it is a withdrawal. Raises `InvalidEvent`."""
    event_type = EventType.WITHDRAWAL if rating is None else EventType.RATING
    return _event(event_type, scale, user_id, movie_id, rating, timestamp)


def plain_event(
    event_type: EventType, user_id: str | int, movie_id: str | int, timestamp: str | float | None = None
) -> Event:
    """One that is no vote."""
    return _event(event_type, HALF_STARS, user_id, movie_id, None, timestamp)  # it has no use for the scale


def record(events: Sequence[Event], scale: Scale | None = None) -> str:
    """Returns the receipt. Votes come with their scale."""
    if events and scale and backend().master.known_scale() != scale:
        _settle(scale)
    return receipt_at(backend().log.send(events))


def _settle(scale: Scale) -> None:
    try:
        backend().master.settle_scale(scale)
    except Unavailable:
        # This worker never saw the manifest. A generation that has votes was built on the settled scale.
        if not live_view().rankings(RankingQuery(), 1).results:
            raise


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


class OwnVote(NamedTuple):
    rating: float | None
    state: Literal["counted", "pending", "late"]


def remember(event: Event) -> None:
    key, value = ("sent", event.rating) if event.section == "votes" else (event.section, not event.is_removal)
    earlier = [sent for sent in session.get(key, []) if sent[0] != _short(event.movie_id)]
    session[key] = [[_short(event.movie_id), value, event.time_ms], *earlier][:_REMEMBERED]


def is_on_list(section: Section, movie_id: str, counted: int | None) -> bool:
    """`counted` is the version in the store, which the visitor's latest change may not have reached."""
    for short_id, is_added, time_ms in session.get(section, []):
        if short_id == _short(movie_id) and time_ms > version_time_ms(counted or 0):
            return bool(is_added)
    return is_present(counted)


def waiting_seconds(key: str, counted: int) -> float | None:
    """For how long the visitor's latest change has been on its way, if it is. `key` is `sent` for their votes.

    `counted` is their newest version in the store.
    """
    sent_ms = max((time_ms for *_, time_ms in session.get(key, [])), default=0)
    return (now_ms() - sent_ms) / 1000 if sent_ms > version_time_ms(counted) else None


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
