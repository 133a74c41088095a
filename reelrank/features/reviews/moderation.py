"""Reporting a review, and what an operator does about it. None of it touches the author's vote."""

from collections import defaultdict
from typing import Any

from sqlalchemy import ColumnElement, Connection, select, update

from reelrank.db.database import Database
from reelrank.db.server import hold_lock
from reelrank.features.reviews.rules import TOTALS_LOCK, NoSuchReview, clean_text
from reelrank.features.reviews.tables import photos, reviews
from reelrank.features.reviews.writing import count_review, is_banned

WAITING = reviews.c.kept_hidden.is_not(None) & ~reviews.c.kept_hidden  # spelled so that SQLite uses the index
KEPT_HIDDEN = reviews.c.kept_hidden.is_not(None) & reviews.c.kept_hidden


def report(database: Database, review_id: int) -> None:
    with database.transaction() as connection:
        _set_reported(connection, review_id, True)


def restore(database: Database, review_id: int) -> None:
    with database.transaction() as connection:
        _set_reported(connection, review_id, False)


def keep_hidden(database: Database, review_id: int) -> None:
    with database.transaction() as connection:
        _set_reported(connection, review_id, True)
        _change(connection, review_id, kept_hidden=True)


def respond(database: Database, review_id: int, response: str) -> None:
    """An empty response removes the one there is."""
    text = clean_text("response", response)
    with database.transaction() as connection:
        _change(connection, review_id, response=text or None)


def of_product(product_id: str) -> ColumnElement[bool]:
    return reviews.c.product_id == product_id


def find_reviews(database: Database, condition: ColumnElement[bool], below: int, limit: int) -> list[dict[str, Any]]:
    """Whole rows and their photos' addresses, hidden or not, from the highest id that is `below`."""
    query = select(reviews).where(condition, reviews.c.id < below).order_by(reviews.c.id.desc()).limit(limit)
    with database.reading() as connection:
        rows = connection.execute(query).mappings().all()
        urls = defaultdict(list)
        theirs = select(photos).where(photos.c.review_id.in_([row["id"] for row in rows])).order_by(photos.c.id)
        for photo in connection.execute(theirs):
            urls[photo.review_id].append(photo.url)
    return [{**row, "photos": urls[row["id"]]} for row in rows]


def _set_reported(connection: Connection, review_id: int, reported: bool) -> None:
    hold_lock(connection, TOTALS_LOCK, shared=True)
    if (row := connection.execute(select(reviews).where(reviews.c.id == review_id).with_for_update()).first()) is None:
        raise NoSuchReview
    is_hidden = reported or is_banned(connection, row.user_id)
    _change(connection, review_id, reported=is_hidden, kept_hidden=bool(row.kept_hidden) if reported else None)
    if is_hidden != row.reported:
        count_review(connection, review_id, -1 if is_hidden else 1)


def _change(connection: Connection, review_id: int, **changes: object) -> None:
    if not connection.execute(update(reviews).where(reviews.c.id == review_id).values(changes)).rowcount:
        raise NoSuchReview
