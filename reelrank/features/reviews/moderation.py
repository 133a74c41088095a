"""Reports of a review, and what an operator does about them. None of it touches the author's vote.

Each report from the public brings a review before an operator, and enough of them hide it meanwhile.
"""

from collections import defaultdict
from collections.abc import Collection
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, func, select, union_all, update

from reelrank.db.database import Database
from reelrank.db.server import upsert
from reelrank.domain.errors import Conflict
from reelrank.domain.times import now_ms
from reelrank.features.reviews.rules import OwnReview, Reader, clean_text, version_of
from reelrank.features.reviews.tables import bans, photos, reports, reviews
from reelrank.features.reviews.writing import is_banned, lock_review, recounting, set_columns

Standing = Literal["deleted", "kept hidden", "hidden meanwhile", "not hidden"]  # by reports or an operator

_HEARINGS = 2  # after so many dismissals, a reporter no longer brings the review back to the queue
_IS_HEARD = reports.c.is_open & reports.c.user_id.not_in(select(bans.c.user_id))

_WAS_REPORTED = reviews.c.kept_hidden.is_not(None)  # spelled out below so that SQLite uses the index
_WAITING_IDS = union_all(
    select(reviews.c.id).where(_WAS_REPORTED, ~reviews.c.kept_hidden),
    select(reports.c.review_id)
    .distinct()
    .where(_IS_HEARD, select(reviews.c.id).where(reviews.c.id == reports.c.review_id, ~_WAS_REPORTED).exists()),
)
WAITING = reviews.c.id.in_(_WAITING_IDS)
KEPT_HIDDEN = _WAS_REPORTED & reviews.c.kept_hidden
CLEARED = reviews.c.cleared_ms.is_not(None) & ~_WAS_REPORTED


def file_report(database: Database, review_id: int, reporter: Reader, needed_to_hide: int) -> None:
    is_theirs = (reports.c.user_id == reporter.user_id) | (reports.c.source == reporter.source)
    dismissed = select(func.max(reports.c.dismissals)).where(reports.c.review_id == review_id, is_theirs)
    with database.transaction() as connection:
        if (row := lock_review(connection, review_id)).user_id == reporter.user_id:
            raise OwnReview
        dismissals = connection.scalar(dismissed) or 0
        state = {"is_open": dismissals < _HEARINGS, "dismissals": dismissals, "time_ms": now_ms()}
        adding = upsert(connection, reports).values(review_id=review_id, **reporter._asdict(), **state)
        connection.execute(adding.on_conflict_do_update(index_elements=reports.primary_key, set_=state))
        if _count_reporters(connection, [review_id], reports.c.dismissals == 0).get(review_id, 0) >= needed_to_hide:
            _hide(connection, row)


def reported_by(database: Database, user_id: str, review_ids: Collection[int]) -> dict[int, bool]:
    """Those that they have reported, and whether an operator has cleared it since they first did."""
    theirs = select(reports).where(reports.c.user_id == user_id, reports.c.review_id.in_(review_ids))
    return {row.review_id: row.dismissals > 0 for row in database.query(theirs)}


def standing_of(database: Database, review_id: int) -> Standing:
    for (is_kept,) in database.query(select(reviews.c.kept_hidden).where(reviews.c.id == review_id)):
        return "not hidden" if is_kept is None else "kept hidden" if is_kept else "hidden meanwhile"
    return "deleted"


def _lock_as_seen(connection: Connection, review_id: int, version: str | None) -> Any:
    """`version` is that of the text which the operator had before them, if they had one."""
    row = lock_review(connection, review_id)
    if version not in (None, version_of(row.id, row.edited_ms)):
        raise Conflict("Its author has changed this review since you opened the page. Read it again.")
    return row


def hide(database: Database, review_id: int, version: str | None = None, *, for_good: bool = False) -> None:
    """At once, and unless `for_good`, until an operator has looked."""
    with database.transaction() as connection:
        _hide(connection, _lock_as_seen(connection, review_id, version), for_good=for_good)


def _hide(connection: Connection, row: Any, *, for_good: bool = False) -> None:
    """`row` is from `lock_review`."""
    with recounting(connection, row.id):
        set_columns(connection, row.id, reported=True, kept_hidden=for_good or bool(row.kept_hidden))
    if for_good:
        set_columns(connection, row.id, is_resubmitted=None)


def restore(database: Database, review_id: int, version: str | None = None) -> None:
    """Dismiss the reports of it, and show it again if they hid it."""
    with database.transaction() as connection:
        row = _lock_as_seen(connection, review_id, version)
        dismissing = update(reports).where(reports.c.review_id == review_id, reports.c.is_open)
        dismissed = connection.execute(dismissing.values(is_open=False, dismissals=reports.c.dismissals + 1)).rowcount
        if dismissed or row.kept_hidden is not None:
            stays_hidden = bool(row.is_superseded) or is_banned(connection, row.user_id)
            with recounting(connection, review_id):
                set_columns(connection, review_id, reported=stays_hidden, kept_hidden=None, cleared_ms=now_ms())
            set_columns(connection, review_id, is_resubmitted=None)


def respond(
    database: Database, review_id: int, response: str, seen: str | None = None, version: str | None = None
) -> None:
    """An empty response removes the one there is. `seen` is the one that the operator had before them."""
    text = clean_text("response", response)
    with database.transaction() as connection:
        saved = _lock_as_seen(connection, review_id, version).response or ""
        if seen is not None and not (is_same_text(saved, seen) or is_same_text(saved, text)):
            raise Conflict("The response has been changed since you opened the page.")
        set_columns(connection, review_id, response=text or None)


def is_same_text(first: str, second: str) -> bool:
    """A browser sends its own line endings."""
    return first.strip().splitlines() == second.strip().splitlines()


def count_waiting(database: Database) -> int:
    waiting: int = database.query(select(func.count()).select_from(_WAITING_IDS.subquery()))[0][0]
    return waiting


def find_reviews(database: Database, condition: ColumnElement[bool], below: int, limit: int) -> list[dict[str, Any]]:
    """Whole rows, hidden or not, from the highest id that is `below`, with their photos and open reports.

    `reporters` counts those who count toward hiding it, and `repeaters` those who were dismissed before.
    """
    query = select(reviews).where(condition, reviews.c.id < below).order_by(reviews.c.id.desc()).limit(limit)
    with database.reading() as connection:
        rows = connection.execute(query).mappings().all()
        ids, urls = [row["id"] for row in rows], defaultdict(list)
        for photo in connection.execute(select(photos).where(photos.c.review_id.in_(ids)).order_by(photos.c.id)):
            urls[photo.review_id].append(photo.url)
        counts = {
            "reporters": _count_reporters(connection, ids, reports.c.dismissals == 0),
            "repeaters": _count_reporters(connection, ids, reports.c.dismissals > 0),
        }
    return [
        {**row, "photos": urls[row["id"]], **{name: counted.get(row["id"], 0) for name, counted in counts.items()}}
        for row in rows
    ]


def _count_reporters(connection: Connection, review_ids: Collection[int], which: ColumnElement[bool]) -> dict[int, int]:
    counting = select(reports.c.review_id, func.count(reports.c.source.distinct())).group_by(reports.c.review_id)
    rows = connection.execute(counting.where(reports.c.review_id.in_(review_ids), _IS_HEARD, which))
    return dict(rows.all())
