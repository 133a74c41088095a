"""A review's stars follow its author's later ratings of the movie, by whichever way those reach the event log."""

import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

import msgspec
from sqlalchemy import select

from reelrank.db.database import Database
from reelrank.db.documents import Document
from reelrank.domain.errors import InvalidEvent
from reelrank.domain.events import Event, decode_event
from reelrank.domain.ids import is_id
from reelrank.domain.scale import Scale
from reelrank.eventlog.base import EventLog, Position, Record, distance, end_of, furthest
from reelrank.features.reviews.authoring import current_reviews
from reelrank.features.reviews.authors import PREFIX
from reelrank.features.reviews.rules import MAX_STARS, NoSuchReview
from reelrank.features.reviews.tables import reviews
from reelrank.features.reviews.writing import lock_review, recounting, set_columns
from reelrank.serving.queries import NothingPublished, Queries

_BUSY_SECONDS = 0.2  # of a backlog at a time, since the process also has requests to answer
_USERS_A_QUERY = 2000

# Anyone can give an e-mail address, so an author known only by that is not followed. Each range can use the index.
_AFTER_PREFIX = PREFIX[:-1] + chr(ord(PREFIX[-1]) + 1)
_KNOWN_AUTHORS = [
    select(reviews.c.id).where(among).limit(1)
    for among in (reviews.c.user_id < PREFIX, reviews.c.user_id >= _AFTER_PREFIX)
]


class _Sender(msgspec.Struct, gc=False):
    user_id: str | int = ""


_decode_sender = msgspec.json.Decoder(_Sender).decode


def stars_for(scale: Scale, rating: float) -> int:
    """The nearest, with halves going up."""
    return max(1, math.floor(rating * MAX_STARS / scale.maximum + 0.5))


def follow_ratings(database: Database, queries: Queries, log: EventLog) -> None:
    """Read on in the log. The latest rating wins, so it is safe for several processes to read the same stretch."""
    if not any(database.query(some) for some in _KNOWN_AUTHORS):
        return
    bookmark = Document[Position | None](database, "review-ratings", Position | None, None)
    (position, version), extent = bookmark.read_versioned(), log.extent()
    is_in_log = position and position.log_id == extent.log_id and not distance(extent.end, position.offsets)
    offsets = furthest(position.offsets if position and is_in_log else {}, extent.start)
    if not distance(offsets, extent.end):
        return
    try:
        view = queries.live()
    except NothingPublished:
        return
    until = time.monotonic() + _BUSY_SECONDS
    for records in log.read(offsets, extent.end):
        _follow(database, records, view.generation.scale, view.fields().merged_into)
        offsets = furthest(offsets, end_of(records))
        if time.monotonic() > until:
            break
    else:
        offsets = extent.end
    bookmark.replace(version, Position(extent.log_id, offsets))


def _follow(database: Database, records: Sequence[Record], scale: Scale, merged_into: Mapping[str, str]) -> None:
    """Most voters have no review, so only the sender of their records is read."""
    by_user = defaultdict(list)
    for record in records:
        with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            by_user[str(_decode_sender(record.payload).user_id).strip()].append(record)
    user_ids = [user_id for user_id in by_user if is_id(user_id) and not user_id.startswith(PREFIX)]
    latest: defaultdict[str, dict[str, int]] = defaultdict(dict)  # by author and movie
    for start in range(0, len(user_ids), _USERS_A_QUERY):
        theirs = current_reviews(reviews.c.user_id.in_(user_ids[start : start + _USERS_A_QUERY]))
        for row in database.query(theirs.with_only_columns(reviews.c.id, reviews.c.user_id, reviews.c.product_id)):
            latest[row.user_id].setdefault(merged_into.get(row.product_id, row.product_id), row.id)
    for user_id, reviewed in latest.items():
        for record in by_user[user_id]:
            with suppress(InvalidEvent, NoSuchReview):
                event = decode_event(record.payload, record.logged_ms, scale)
                if not isinstance(event, Event) or event.rating is None:
                    continue
                if (review_id := reviewed.get(merged_into.get(event.movie_id, event.movie_id))) is not None:
                    _set_stars(database, review_id, stars_for(scale, event.rating), event.time_ms)


def _set_stars(database: Database, review_id: int, stars: int, time_ms: int) -> None:
    with database.transaction() as connection:
        row = lock_review(connection, review_id)
        if time_ms > (row.rated_ms or row.time_ms):
            with recounting(connection, review_id):
                set_columns(connection, review_id, rating=stars, rated_ms=time_ms)
