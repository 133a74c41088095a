"""An author's one review of a movie: writing it, editing it and deleting it.

`products` are a movie and those merged into it. An author can still come by two reviews of them: through the storefront
API, or from a merge. The latest is the one that they edit, and it then supersedes the rest, which are hidden but kept.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, delete, select

from reelrank.db.database import Database
from reelrank.db.server import hold_lock
from reelrank.features.reviews.rules import TOTALS_LOCK, NewReview
from reelrank.features.reviews.tables import marks, photos, reports, reviews, values
from reelrank.features.reviews.writing import (
    attach_details,
    content_of,
    insert_review,
    queue_vote,
    recounting,
    set_columns,
)


class Authored(NamedTuple):
    review_ids: list[int]  # the latest first
    latest: NewReview
    is_hidden: bool


class Saved(NamedTuple):
    review_id: int
    has_new_vote: bool


def current_reviews(condition: ColumnElement[bool]) -> Select[Any]:
    """Those that nothing has superseded, the latest first."""
    latest_first = reviews.c.time_ms.desc(), reviews.c.id.desc()
    return select(reviews).where(condition, reviews.c.is_superseded.is_(None)).order_by(*latest_first)


def authored_by(database: Database, user_id: str, products: Sequence[str]) -> Authored | None:
    if not (rows := database.query(current_reviews(_theirs(user_id, products)))):
        return None
    row = rows[0]
    urls = database.query(select(photos.c.url).where(photos.c.review_id == row.id).order_by(photos.c.id))
    rated = database.query(select(values.c.characteristic_id, values.c.value).where(values.c.review_id == row.id))
    latest = NewReview(
        row.product_id,
        row.rating,
        row.body,
        row.recommend,
        row.reviewer_name,
        row.summary,
        photos=[url for (url,) in urls],
        characteristics={str(key): value for key, value in rated},
    )
    return Authored([each.id for each in rows], latest, row.reported)


def save_review(
    database: Database, review: NewReview, user_id: str, products: Sequence[str], time_ms: int, rated: int | None
) -> Saved:
    """Add a `checked` review, or put it in the place of the one that they have.

    `rated` is their present rating in stars. If that agrees, it stays, or correcting a word would round 3.5 up to 4.
    """
    with database.transaction() as connection:
        if not (rows := _lock_theirs(connection, user_id, products)):
            queue_vote(connection, review, user_id, time_ms)
            return Saved(insert_review(connection, review, user_id, time_ms), True)
        row, *older = rows
        for each in older:
            supersede(connection, each.id)
        with recounting(connection, row.id):
            set_columns(connection, row.id, **content_of(review))
            for table in photos, values:
                connection.execute(delete(table).where(table.c.review_id == row.id))
            attach_details(connection, row.id, review)
        if (row.summary, row.body) != (review.summary, review.body):  # what an operator cleared was another text
            connection.execute(delete(reports).where(reports.c.review_id == row.id, reports.c.dismissals > 0))
            set_columns(connection, row.id, cleared_ms=None)
        if has_new_vote := not (row.rating == review.rating == rated):
            set_columns(connection, row.id, rated_ms=time_ms)
            queue_vote(connection, review, user_id, time_ms)
        return Saved(row.id, has_new_vote)


def delete_review(database: Database, review_id: int, user_id: str, products: Sequence[str]) -> None:
    """If it is theirs. Those that it superseded go with it, and their vote stays."""
    with database.transaction() as connection:
        if review_id not in (row.id for row in _lock_theirs(connection, user_id, products)):
            return
        superseded = select(reviews.c.id).where(_theirs(user_id, products), reviews.c.is_superseded)
        going = [review_id, *connection.scalars(superseded)]
        with recounting(connection, review_id):
            for table in photos, values, marks, reports:
                connection.execute(delete(table).where(table.c.review_id.in_(going)))
            connection.execute(delete(reviews).where(reviews.c.id.in_(going)))


def supersede(connection: Connection, review_id: int) -> None:
    with recounting(connection, review_id):
        set_columns(connection, review_id, is_superseded=True, reported=True)


def _theirs(user_id: str, products: Sequence[str]) -> ColumnElement[bool]:
    # Spelled so that no planner takes an index of the product, and reads all of a popular movie's reviews.
    return (reviews.c.user_id == user_id) & (reviews.c.product_id + "").in_(products)


def _lock_theirs(connection: Connection, user_id: str, products: Sequence[str]) -> Sequence[Any]:
    hold_lock(connection, TOTALS_LOCK, shared=True)
    hold_lock(connection, f"reviews of {user_id}")  # a double click has no row to lock yet
    return connection.execute(current_reviews(_theirs(user_id, products)).with_for_update()).all()
