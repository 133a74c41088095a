"""What `FEATURE` has the rest of reelrank call."""

import logging
import time
from itertools import count
from typing import Any

from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import days_ago_ms
from reelrank.feature import DashboardData, Erasure
from reelrank.features.reviews.moderation import count_waiting
from reelrank.features.reviews.outbox import deliver_votes
from reelrank.features.reviews.personal import erase_reviews, export_reviews, move_reviews, set_banned
from reelrank.features.reviews.quarantine import prune_rejected
from reelrank.features.reviews.rerating import follow_ratings
from reelrank.runtime import Runtime

logger = logging.getLogger(__name__)

_PAUSE_SECONDS = 0.5
_OUTAGE_PAUSE_SECONDS = 5


def relay_votes(runtime: Runtime) -> None:
    """Reviews' votes go to the log, and their authors' later ones come back. It runs as long as its web worker."""
    last_fault = None
    for turn in count():
        time.sleep(_OUTAGE_PAUSE_SECONDS if last_fault else _PAUSE_SECONDS)
        try:
            deliver_votes(runtime.master, runtime.database, runtime.queries, runtime.log)
            if turn % 2:  # reading Kafka costs a new connection
                follow_ratings(runtime.database, runtime.queries, runtime.log)
            last_fault = None
        except Exception as error:  # whatever it is, the votes are safe and the next round tries again
            if type(error) is not last_fault:
                logger.warning("Reviews' votes are waiting: %s", error, exc_info=not isinstance(error, ReelrankError))
            last_fault = type(error)


def dashboard(runtime: Runtime) -> DashboardData:
    return DashboardData(from_database=lambda: {"reported_reviews": count_waiting(runtime.database)})


def export_user(runtime: Runtime, user_id: str) -> dict[str, Any]:
    held = export_reviews(runtime.database, user_id)
    return {"quarantined_reviews": held.pop("quarantined"), **held}


def erase_user(runtime: Runtime, user_id: str) -> Erasure:
    return Erasure(erase_reviews(runtime.database, user_id))


def ban_user(runtime: Runtime, user_id: str, banned: bool) -> None:
    set_banned(runtime.database, user_id, banned=banned)


def merge_user(runtime: Runtime, user_id: str, into: str) -> None:
    move_reviews(runtime.database, user_id, into)


def tidy(runtime: Runtime) -> dict[str, int]:
    return {"quarantined_rows": prune_rejected(runtime.database, days_ago_ms(runtime.settings.keep_quarantine_days))}
