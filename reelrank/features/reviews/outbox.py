"""From reviews to votes in the event log.

A vote is stored with its review, and leaves the outbox only once the log has it. A crash in between sends it again
with the same time, which changes nothing.
"""

from sqlalchemy import bindparam, delete, func, insert, select, update

from reelrank.db.database import Database
from reelrank.domain.events import Event, EventType, checked_event
from reelrank.domain.scale import Scale
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import EventLog
from reelrank.features.reviews.authors import PREFIX, Authors
from reelrank.features.reviews.rules import MAX_STARS
from reelrank.features.reviews.tables import outbox, reviews
from reelrank.serving.queries import NothingPublished, Queries
from reelrank.serving.schema.movie_rows import read_movies
from reelrank.warehouse.master.master_data import MasterData

OUTBOX_LOCK = "review-outbox"

_BATCH = 2000
_IS_DUE = func.coalesce(outbox.c.held_until_ms, 0) <= bindparam("now_ms", callable_=now_ms)
_OLDEST = select(outbox).where(_IS_DUE).order_by(outbox.c.id).limit(_BATCH)


def review_vote(scale: Scale, user_id: str, movie_id: str, stars: int, time_ms: int) -> Event:
    """Stars times the top of the scale over five, or the nearest rating that the scale has."""
    rating = min(reversed(scale.ratings), key=lambda rating: abs(rating - stars * scale.maximum / MAX_STARS))
    received_ms = max(now_ms(), time_ms)
    return checked_event(
        EventType.RATING, user_id, movie_id, scale=scale, received_ms=received_ms, rating=rating, time_ms=time_ms
    )


def deliver_votes(master: MasterData, database: Database, queries: Queries, log: EventLog) -> int:
    """Send the votes that are due, and return how many. Until a batch has made a catalogue, they all wait."""
    sent = 0
    while database.query(_OLDEST.limit(1)):  # on PostgreSQL, the lock costs a connection
        with database.lock(OUTBOX_LOCK):
            if not (rows := database.query(_OLDEST)):
                return sent
            try:
                view = queries.live()
            except NothingPublished:
                return sent
            scale = view.generation.scale
            movies = read_movies(view.tables, {row.product_id for row in rows})
            # A product need not be a movie. A review by address alone is a vote only if it is one, or may soon be.
            may_gain_movies = master.manifest().unpublished(view.generation.last_load, view.generation.built_ms)
            votes = (
                row for row in rows if row.product_id in movies or not row.user_id.startswith(PREFIX) or may_gain_movies
            )
            if events := [review_vote(scale, row.user_id, row.product_id, row.stars, row.time_ms) for row in votes]:
                master.settle_scale(scale)
                log.send(events)
            database.execute(delete(outbox).where(outbox.c.id.in_([row.id for row in rows])))
        sent += len(events)
    return sent


def mark_sent(database: Database, vote_id: int) -> None:
    database.execute(delete(outbox).where(outbox.c.id == vote_id))


def queue_imported_votes(database: Database) -> None:
    """Give each imported review that has none an author and a vote."""
    authors, last_id = Authors(database), -1
    columns = (reviews.c[name] for name in ("id", "reviewer_email", "product_id", "rating", "time_ms"))
    unqueued = select(*columns).where(reviews.c.user_id.is_(None)).order_by(reviews.c.id).limit(_BATCH)
    while rows := database.query(unqueued.where(reviews.c.id > last_id)):
        owners = [{"review_id": row.id, "user_id": authors.of_imported(row.id, row.reviewer_email)} for row in rows]
        votes = [
            {"user_id": owner["user_id"], "product_id": row.product_id, "stars": row.rating, "time_ms": row.time_ms}
            for row, owner in zip(rows, owners, strict=True)
        ]
        with database.transaction() as connection:
            connection.execute(update(reviews).where(reviews.c.id == bindparam("review_id")), owners)
            connection.execute(insert(outbox), votes)
        last_id = rows[-1].id
