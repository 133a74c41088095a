"""Exporting, erasing, hiding and moving all that reviews hold on one user."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, Table, delete, insert, select, tuple_, update

from reelrank.db.database import Database
from reelrank.db.server import hold_lock, insert_if_new
from reelrank.features.reviews.authoring import current_reviews, supersede
from reelrank.features.reviews.authors import PREFIX, Authors
from reelrank.features.reviews.outbox import OUTBOX_LOCK
from reelrank.features.reviews.quarantine import author_of_rejected
from reelrank.features.reviews.rules import TOTALS_LOCK
from reelrank.features.reviews.tables import bans, holds, marks, outbox, photos, quarantine, reports, reviews, values
from reelrank.features.reviews.writing import count_review, is_banned, remove_marks, set_columns

_STREAMED = {"yield_per": 10_000}


def export_reviews(database: Database, user_id: str) -> dict[str, list[dict[str, Any]]]:
    """The user's rows of each table, as JSON values."""
    holdings = _holdings(database, user_id)
    with database.reading() as connection:
        return {
            name: [dict(row) for row in connection.execute(select(table).where(condition)).mappings()]
            for name, (table, condition) in holdings.items()
        }


def erase_reviews(database: Database, user_id: str) -> dict[str, int]:
    """Returns how many rows went from each table. None of their votes is sent after it."""
    holdings = _holdings(database, user_id)
    (_, is_their_mark), (_, is_their_review) = holdings.pop("helpful_marks"), holdings.pop("reviews")
    with database.lock(OUTBOX_LOCK), database.transaction() as connection:
        hold_lock(connection, TOTALS_LOCK)
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("PRAGMA secure_delete = ON")
        unmarked = remove_marks(connection, is_their_mark)
        theirs = select(reviews.c.id).where(is_their_review)
        for review_id in connection.scalars(theirs.where(~reviews.c.reported)).all():
            count_review(connection, review_id, -1)
        erased = {"helpful_marks": unmarked} | {
            name: connection.execute(delete(table).where(condition)).rowcount
            for name, (table, condition) in holdings.items()
        }
        connection.execute(delete(bans).where(bans.c.user_id == user_id))
        for table in marks, reports:  # other people's, of their reviews
            connection.execute(delete(table).where(table.c.review_id.in_(theirs)))
        return erased | {"reviews": connection.execute(delete(reviews).where(is_their_review)).rowcount}


def set_banned(database: Database, user_id: str, *, banned: bool) -> None:
    theirs = _written_by(database, user_id)
    with database.transaction() as connection:
        hold_lock(connection, TOTALS_LOCK)
        connection.execute(delete(bans).where(bans.c.user_id == user_id))
        if banned:
            connection.execute(insert(bans).values(user_id=user_id))
        _hide_unless_reported(connection, theirs, is_hidden=banned)


def move_reviews(database: Database, user_id: str, into: str) -> bool:
    """Returns whether they had any. What both did counts once, and no mark or report of their own review stays."""
    theirs = _written_by(database, user_id)
    with database.lock(OUTBOX_LOCK), database.transaction() as connection:
        hold_lock(connection, TOTALS_LOCK)
        _hide_unless_reported(connection, theirs, is_hidden=is_banned(connection, into))
        _supersede_rivals(connection, theirs, reviews.c.user_id == into)
        moved = connection.execute(update(reviews).where(theirs).values(user_id=into)).rowcount
        remove_marks(connection, _twice_or_own(marks, user_id, into))
        connection.execute(delete(reports).where(_twice_or_own(reports, user_id, into)))
        for product_id in connection.scalars(select(holds.c.product_id).where(holds.c.user_id == user_id)).all():
            insert_if_new(connection, holds, {"user_id": into, "product_id": product_id})
        connection.execute(delete(holds).where(holds.c.user_id == user_id))
        for owner in marks.c.user_id, reports.c.user_id, outbox.c.user_id, reviews.c.claimed_user_id:
            connection.execute(update(owner.table).where(owner == user_id).values({owner: into}))
    return moved > 0


def _supersede_rivals(connection: Connection, first: ColumnElement[bool], second: ColumnElement[bool]) -> None:
    """Of a product that both have reviewed, the latest review stays on show."""
    of_first, of_second = (set(connection.scalars(select(reviews.c.product_id).where(one))) for one in (first, second))
    of_both, latest = of_first & of_second, dict[str, int]()
    for row in connection.execute(current_reviews(first | second)).all():
        if row.product_id in of_both and latest.setdefault(row.product_id, row.id) != row.id:
            supersede(connection, row.id)


def _twice_or_own(table: Table, user_id: str, into: str) -> ColumnElement[bool]:
    is_twice = (table.c.user_id == user_id) & table.c.review_id.in_(
        select(table.c.review_id).where(table.c.user_id == into)
    )
    is_own = table.c.user_id.in_([user_id, into]) & table.c.review_id.in_(
        select(reviews.c.id).where(reviews.c.user_id == into)
    )
    return is_twice | is_own


def _hide_unless_reported(connection: Connection, theirs: ColumnElement[bool], *, is_hidden: bool) -> None:
    has_no_other_cause = reviews.c.kept_hidden.is_(None) & reviews.c.is_superseded.is_(None)
    changing = select(reviews.c.id).where(theirs, has_no_other_cause, reviews.c.reported != is_hidden)
    for review_id in connection.scalars(changing.with_for_update()).all():
        set_columns(connection, review_id, reported=is_hidden)
        count_review(connection, review_id, -1 if is_hidden else 1)


def _holdings(database: Database, user_id: str) -> dict[str, tuple[Table, ColumnElement[bool]]]:
    is_theirs = _written_by(database, user_id) | (reviews.c.claimed_user_id == user_id)
    lines = _quarantined_of(database, user_id)
    theirs = select(reviews.c.id).where(is_theirs)
    named = [line.review_id for line in lines if line.review_id is not None]
    is_their_line = tuple_(*quarantine.primary_key).in_([line[:3] for line in lines])
    is_attached = (quarantine.c.subject != "reviews") & (
        quarantine.c.review_id.in_(theirs) | quarantine.c.review_id.in_(named)
    )
    return {
        "reviews": (reviews, is_theirs),
        "photos": (photos, photos.c.review_id.in_(theirs)),
        "characteristic_values": (values, values.c.review_id.in_(theirs)),
        "helpful_marks": (marks, marks.c.user_id == user_id),
        "review_reports": (reports, reports.c.user_id == user_id),
        "review_holds": (holds, holds.c.user_id == user_id),
        "unsent_votes": (outbox, outbox.c.user_id == user_id),
        "quarantined": (quarantine, is_their_line | is_attached),
    }


def _written_by(database: Database, user_id: str) -> ColumnElement[bool]:
    """Imported rows have only the address, so each is hashed to see if it is theirs."""
    authors = Authors(database)
    rows = _if_reviewer(database, user_id, select(reviews.c.id, reviews.c.reviewer_email).filter_by(user_id=None))
    imported = [review_id for review_id, email in rows if authors.of_imported(review_id, email) == user_id]
    return (reviews.c.user_id == user_id) | reviews.c.id.in_(imported)


def _quarantined_of(database: Database, user_id: str) -> list[Any]:
    authors = Authors(database)
    rows = _if_reviewer(database, user_id, select(quarantine).filter_by(subject="reviews"))
    return [row for row in rows if author_of_rejected(authors, row.review_id, row.reviewer_email, row.raw) == user_id]


def _if_reviewer(database: Database, user_id: str, query: Select[Any]) -> Iterator[Any]:
    if user_id.startswith(PREFIX):
        with database.reading() as connection:
            yield from connection.execute(query, execution_options=_STREAMED)
