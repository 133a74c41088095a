"""What `FEATURE` has the rest of reelrank call."""

from functools import partial
from typing import Any

from reelrank.domain.times import days_ago_ms
from reelrank.feature import DashboardData, Erasure, Tick
from reelrank.features.reviews.moderation import count_waiting
from reelrank.features.reviews.of_user import erase_reviews, export_reviews, move_reviews, set_banned
from reelrank.features.reviews.outbox import deliver_votes
from reelrank.features.reviews.quarantine import prune_rejected
from reelrank.features.reviews.rerating import follow_ratings
from reelrank.runtime import Runtime


def outbox_relay(runtime: Runtime) -> Tick:
    return partial(deliver_votes, runtime.master, runtime.database, runtime.queries, runtime.log)


def rating_follower(runtime: Runtime) -> Tick:
    return partial(follow_ratings, runtime.database, runtime.queries, runtime.log)


def dashboard(runtime: Runtime) -> DashboardData:
    return DashboardData(from_database=lambda: {"reported_reviews": count_waiting(runtime.database)})


def export_user(runtime: Runtime, user_id: str) -> dict[str, Any]:
    held = export_reviews(runtime.database, user_id)
    return {"quarantined_reviews": held.pop("quarantined"), **held}


def erase_user(runtime: Runtime, user_id: str) -> Erasure:
    return Erasure(erase_reviews(runtime.database, user_id))


def ban_user(runtime: Runtime, user_id: str, banned: bool) -> None:
    set_banned(runtime.database, user_id, banned=banned)


def merge_user(runtime: Runtime, user_id: str, into: str) -> bool:
    return move_reviews(runtime.database, user_id, into)


def tidy(runtime: Runtime) -> dict[str, int]:
    return {"quarantined_rows": prune_rejected(runtime.database, days_ago_ms(runtime.settings.keep_quarantine_days))}
