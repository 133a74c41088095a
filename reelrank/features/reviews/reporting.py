"""Reports from the public. Each brings a review before an operator, and enough of them hide it meanwhile."""

from collections.abc import Collection

from sqlalchemy import func, select

from reelrank.db.database import Database
from reelrank.db.server import upsert
from reelrank.domain.times import now_ms
from reelrank.features.reviews.moderation import count_reporters, hide
from reelrank.features.reviews.rules import OwnReview, Reader
from reelrank.features.reviews.tables import reports
from reelrank.features.reviews.writing import lock_review

_HEARINGS = 2  # after so many dismissals, a reporter no longer brings the review back to the queue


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
        if count_reporters(connection, [review_id], reports.c.dismissals == 0).get(review_id, 0) >= needed_to_hide:
            hide(connection, row)


def reported_by(database: Database, user_id: str, review_ids: Collection[int]) -> dict[int, bool]:
    """Those that they have reported, and whether an operator has cleared it since they first did."""
    theirs = select(reports).where(reports.c.user_id == user_id, reports.c.review_id.in_(review_ids))
    return {row.review_id: row.dismissals > 0 for row in database.query(theirs)}
