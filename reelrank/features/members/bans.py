"""Banning and unbanning. For the counting, see serving/write/planning.py and latest_bans.hql."""

from reelrank.domain.events import Ban
from reelrank.runtime import Runtime


def set_ban(runtime: Runtime, user_id: str, time_ms: int, *, banned: bool) -> None:
    """One that failed halfway is finished by asking again."""
    for feature in runtime.features:
        feature.ban_user(runtime, user_id, banned)
    runtime.log.send([Ban(user_id, banned, time_ms)])
