"""An author's one review of a movie: writing it, editing it and deleting it.

`products` are a movie and those merged into it. An author can still come by two reviews of them: through the storefront
API, or from a merge. The latest is the one that they edit, and it then supersedes the rest, which are hidden but kept.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, Select, bindparam, delete, select

from reelrank.db.database import Database
from reelrank.db.server import hold_lock, insert_if_new
from reelrank.domain.errors import Conflict
from reelrank.features.reviews.rules import TOTALS_LOCK, NewReview, version_of
from reelrank.features.reviews.tables import holds, marks, photos, reports, reviews, values
from reelrank.features.reviews.writing import (
    RESUBMITTED,
    attach_details,
    content_of,
    insert_review,
    is_by,
    queue_vote,
    recounting,
    set_columns,
)

_SENDING_MS = 10_000  # for which the relay leaves a vote to the page that took it


class Authored(NamedTuple):
    review_ids: list[int]  # the latest first
    latest: NewReview
    version: str
    is_hidden: bool
    kept_hidden: bool | None


class Submission(NamedTuple):
    review: NewReview  # `checked`
    version: str  # of the review that the form was opened on; empty if there was none
    has_chosen_stars: bool  # or else they are as the form was filled in, and may be out of date


class Saved(NamedTuple):
    review_id: int
    vote_id: int | None = None  # in the outbox, for the caller to send and then `mark_sent`


class ChangedMeanwhile(Conflict):
    """Their review is no longer the one that the form was opened on."""


def current_reviews(condition: ColumnElement[bool]) -> Select[Any]:
    """Those that nothing has superseded, the latest first."""
    latest_first = reviews.c.time_ms.desc(), reviews.c.id.desc()
    return select(reviews).where(condition, reviews.c.is_superseded.is_(None)).order_by(*latest_first)


_THEIRS = current_reviews(is_by(bindparam("user_id"), bindparam("products", expanding=True)))


def authored_by(database: Database, user_id: str, products: Sequence[str]) -> Authored | None:
    if not (rows := database.query(_THEIRS, {"user_id": user_id, "products": products})):
        return None
    row = rows[0]
    with database.reading() as connection:
        latest = _as_written(connection, row)
    version = version_of(row.id, row.edited_ms)
    return Authored([each.id for each in rows], latest, version, row.reported, row.kept_hidden)


def save_review(
    database: Database, sent: Submission, user_id: str, products: Sequence[str], time_ms: int, rated: int | None
) -> Saved:
    """Add a review, or put it in the place of the one that they have. Raises `ChangedMeanwhile`.

    `rated` is their present rating in stars. Only other stars that they chose are a vote, so that 4.5 stays 4.5.
    """
    review = sent.review
    with database.transaction() as connection:
        row, *older = _lock_theirs(connection, user_id, products) or [None]
        if not sent.has_chosen_stars:
            review = replace(review, rating=row.rating if row else rated or review.rating)
        is_edited = row is None or not _reads_the_same(review, _as_written(connection, row))
        if sent.version != (version_of(row.id, row.edited_ms) if row else ""):
            if row is None or is_edited or row.rating != review.rating:
                raise ChangedMeanwhile
            return Saved(row.id)  # it was sent twice
        if row is None:
            review_id = insert_review(connection, review, user_id, products, time_ms)
        else:
            review_id = row.id
            for each in older:
                supersede(connection, each.id)
            _rewrite(connection, row.id, review)
            if is_edited:
                _note_edit(connection, row, time_ms)
            if sent.has_chosen_stars:
                set_columns(connection, row.id, rated_ms=time_ms)
        if sent.has_chosen_stars and review.rating != rated:
            return Saved(review_id, queue_vote(connection, review, user_id, time_ms, time_ms + _SENDING_MS))
        return Saved(review_id)


def delete_review(database: Database, review_id: int, user_id: str, products: Sequence[str]) -> bool:
    """Returns whether it was theirs to delete. Those that it superseded go with it, and their vote stays."""
    with database.transaction() as connection:
        if not (row := next((row for row in _lock_theirs(connection, user_id, products) if row.id == review_id), None)):
            return False
        if row.kept_hidden is not None:
            insert_if_new(connection, holds, {"user_id": user_id, "product_id": row.product_id})
        superseded = select(reviews.c.id).where(is_by(user_id, products), reviews.c.is_superseded)
        going = [review_id, *connection.scalars(superseded)]
        with recounting(connection, review_id):
            for table in photos, values, marks, reports:
                connection.execute(delete(table).where(table.c.review_id.in_(going)))
            connection.execute(delete(reviews).where(reviews.c.id.in_(going)))
        return True


def supersede(connection: Connection, review_id: int) -> None:
    with recounting(connection, review_id):
        set_columns(connection, review_id, is_superseded=True, reported=True)


def _as_written(connection: Connection, row: Any) -> NewReview:
    urls = connection.scalars(select(photos.c.url).where(photos.c.review_id == row.id).order_by(photos.c.id)).all()
    rated = connection.execute(select(values.c.characteristic_id, values.c.value).where(values.c.review_id == row.id))
    return NewReview(
        row.product_id,
        row.rating,
        row.body,
        row.recommend,
        row.reviewer_name,
        row.summary,
        photos=list(urls),
        characteristics={str(key): value for key, value in rated},
    )


def _reads_the_same(sent: NewReview, stored: NewReview) -> bool:
    """The stars are left out, since they follow the author's rating."""
    return replace(sent, product_id=stored.product_id, rating=stored.rating) == stored


def _rewrite(connection: Connection, review_id: int, review: NewReview) -> None:
    with recounting(connection, review_id):
        set_columns(connection, review_id, **content_of(review))
        for table in photos, values:
            connection.execute(delete(table).where(table.c.review_id == review_id))
        attach_details(connection, review_id, review)


def _note_edit(connection: Connection, row: Any, time_ms: int) -> None:
    """What an operator cleared or hid was another text."""
    connection.execute(delete(reports).where(reports.c.review_id == row.id, reports.c.dismissals > 0))
    edited_ms = max(time_ms, (row.edited_ms or 0) + 1)
    set_columns(connection, row.id, edited_ms=edited_ms, cleared_ms=None, **(RESUBMITTED if row.kept_hidden else {}))


def _lock_theirs(connection: Connection, user_id: str, products: Sequence[str]) -> Sequence[Any]:
    hold_lock(connection, TOTALS_LOCK, shared=True)
    hold_lock(connection, f"reviews of {user_id}")  # a double click has no row to lock yet
    return connection.execute(current_reviews(is_by(user_id, products)).with_for_update()).all()
