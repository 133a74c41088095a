"""Exporting, erasing, hiding and moving all that reviews hold on one user."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, delete, insert, select, tuple_, update

from reelrank.db.database import Database
from reelrank.db.server import hold_lock
from reelrank.features.reviews.authoring import current_reviews, supersede
from reelrank.features.reviews.authors import PREFIX, Authors
from reelrank.features.reviews.outbox import OUTBOX_LOCK
from reelrank.features.reviews.rules import TOTALS_LOCK
from reelrank.features.reviews.tables import bans, marks, outbox, photos, quarantine, reports, reviews, values
from reelrank.features.reviews.writing import add_helpfulness, count_review, is_banned

_WORD = re.compile(r'[^\s",;|<>]+')
_STREAMED = {"yield_per": 10_000}


class _Holding(NamedTuple):
    table: Table
    condition: ColumnElement[bool]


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
    with database.lock(OUTBOX_LOCK), database.transaction() as connection:
        hold_lock(connection, TOTALS_LOCK)
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("PRAGMA secure_delete = ON")
        for review_id in connection.scalars(select(marks.c.review_id).where(marks.c.user_id == user_id)).all():
            add_helpfulness(connection, review_id, -1)
        theirs = select(reviews.c.id).where(holdings["reviews"].condition)
        for review_id in connection.scalars(theirs.where(~reviews.c.reported)).all():
            count_review(connection, review_id, -1)
        erased = {
            name: connection.execute(delete(table).where(condition)).rowcount
            for name, (table, condition) in holdings.items()
            if name != "reviews"
        }
        connection.execute(delete(bans).where(bans.c.user_id == user_id))
        for table in marks, reports:  # other people's, of their reviews
            connection.execute(delete(table).where(table.c.review_id.in_(theirs)))
        return erased | {"reviews": connection.execute(delete(reviews).where(holdings["reviews"].condition)).rowcount}


def set_banned(database: Database, user_id: str, *, banned: bool) -> None:
    theirs = _holdings(database, user_id)["reviews"].condition
    with database.transaction() as connection:
        hold_lock(connection, TOTALS_LOCK)
        connection.execute(delete(bans).where(bans.c.user_id == user_id))
        if banned:
            connection.execute(insert(bans).values(user_id=user_id))
        _hide_unless_reported(connection, theirs, is_hidden=banned)


def move_reviews(database: Database, user_id: str, into: str) -> None:
    """What both did counts once, and they are left with no mark or report of what is now their own review."""
    theirs = _holdings(database, user_id)["reviews"].condition
    with database.lock(OUTBOX_LOCK), database.transaction() as connection:
        hold_lock(connection, TOTALS_LOCK)
        _hide_unless_reported(connection, theirs, is_hidden=is_banned(connection, into))
        _supersede_rivals(connection, theirs, reviews.c.user_id == into)
        connection.execute(update(reviews).where(theirs).values(user_id=into))
        for review_id in _move_opinions(connection, marks, user_id, into):
            add_helpfulness(connection, review_id, -1)
        _move_opinions(connection, reports, user_id, into)
        connection.execute(update(outbox).where(outbox.c.user_id == user_id).values(user_id=into))


def _supersede_rivals(connection: Connection, first: ColumnElement[bool], second: ColumnElement[bool]) -> None:
    """Of a product that both have reviewed, the latest review stays on show."""
    of_first, of_second = (set(connection.scalars(select(reviews.c.product_id).where(one))) for one in (first, second))
    of_both, latest = of_first & of_second, dict[str, int]()
    for row in connection.execute(current_reviews(first | second)).all():
        if row.product_id in of_both and latest.setdefault(row.product_id, row.id) != row.id:
            supersede(connection, row.id)


def _move_opinions(connection: Connection, table: Table, user_id: str, into: str) -> list[int]:
    """Returns the review of each row that was dropped."""
    is_twice = (table.c.user_id == user_id) & table.c.review_id.in_(
        select(table.c.review_id).where(table.c.user_id == into)
    )
    is_own = table.c.user_id.in_([user_id, into]) & table.c.review_id.in_(
        select(reviews.c.id).where(reviews.c.user_id == into)
    )
    dropped = list(connection.scalars(delete(table).where(is_twice | is_own).returning(table.c.review_id)))
    connection.execute(update(table).where(table.c.user_id == user_id).values(user_id=into))
    return dropped


def _hide_unless_reported(connection: Connection, theirs: ColumnElement[bool], *, is_hidden: bool) -> None:
    has_no_other_cause = reviews.c.kept_hidden.is_(None) & reviews.c.is_superseded.is_(None)
    changing = update(reviews).where(theirs, has_no_other_cause, reviews.c.reported != is_hidden)
    for review_id in connection.scalars(changing.values(reported=is_hidden).returning(reviews.c.id)).all():
        count_review(connection, review_id, -1 if is_hidden else 1)


def _holdings(database: Database, user_id: str) -> dict[str, _Holding]:
    imported: list[int] = []
    lines: list[Any] = []
    if user_id.startswith(PREFIX):  # imported rows have only the address, so each is hashed to see if it is theirs
        authors = Authors(database)
        with database.reading() as connection:
            imported = list(_imported_by(connection, authors, user_id))
            lines = list(_quarantined_of(connection, authors, user_id))
    is_theirs = (reviews.c.user_id == user_id) | reviews.c.id.in_(imported)
    theirs = select(reviews.c.id).where(is_theirs)
    named = [line.review_id for line in lines if line.review_id is not None]
    is_their_line = tuple_(*quarantine.primary_key).in_([line[:3] for line in lines])
    is_attached = (quarantine.c.subject != "reviews") & (
        quarantine.c.review_id.in_(theirs) | quarantine.c.review_id.in_(named)
    )
    return {
        "reviews": _Holding(reviews, is_theirs),
        "photos": _Holding(photos, photos.c.review_id.in_(theirs)),
        "characteristic_values": _Holding(values, values.c.review_id.in_(theirs)),
        "helpful_marks": _Holding(marks, marks.c.user_id == user_id),
        "review_reports": _Holding(reports, reports.c.user_id == user_id),
        "unsent_votes": _Holding(outbox, outbox.c.user_id == user_id),
        "quarantined": _Holding(quarantine, is_their_line | is_attached),
    }


def _imported_by(connection: Connection, authors: Authors, user_id: str) -> Iterator[int]:
    query = select(reviews.c.id, reviews.c.reviewer_email).where(reviews.c.user_id.is_(None))
    for review_id, email in connection.execute(query, execution_options=_STREAMED):
        if authors.of_imported(review_id, email) == user_id:
            yield review_id


def _quarantined_of(connection: Connection, authors: Authors, user_id: str) -> Iterator[Any]:
    """A broken row has no cells to go by, so the address counts wherever it stands."""
    query = select(quarantine).where(quarantine.c.subject == "reviews")
    for row in connection.execute(query, execution_options=_STREAMED):
        if any("@" in word and authors.user_id(word) == user_id for word in _WORD.findall(row.raw)):
            yield row
