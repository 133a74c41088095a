"""Banning and unbanning. For the counting, see serving/write/planning.py and latest_bans.hql."""

from collections.abc import Set
from contextlib import suppress

from reelrank.domain.events import Ban
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.standing import Standing
from reelrank.domain.votes import version_time_ms
from reelrank.eventlog.base import furthest
from reelrank.runtime import Runtime
from reelrank.serving.queries import NothingPublished
from reelrank.serving.schema.standings import read_standings


def set_ban(runtime: Runtime, user_id: str, time_ms: int, *, banned: bool) -> None:
    """One that failed halfway is finished by asking again."""
    tell_features(runtime, ban := Ban(user_id, banned, time_ms))
    runtime.log.send([ban])


def tell_features(runtime: Runtime, ban: Ban) -> None:
    for feature in runtime.features:
        feature.ban_user(runtime, ban.user_id, ban.banned)


def latest_bans(runtime: Runtime, user_ids: Set[str]) -> list[Ban]:
    """Those users' bans and unbans that are served, and those that the stream has yet to apply."""
    extent, served = runtime.log.extent(), dict[str, Standing]()
    start = extent.start
    with suppress(NothingPublished):
        view = runtime.queries.live()
        if view.generation.archived.log_id == extent.log_id:
            start = furthest(start, view.tables.progress().offsets)
        served = read_standings(view.tables, user_ids, 0)
    waiting = runtime.log.decoded(start, furthest(start, extent.end), HALF_STARS)  # a ban has no use for the scale
    return [
        *(Ban(key, own.is_banned, version_time_ms(own.ban)) for key, own in served.items() if own.ban is not None),
        *(one for one in waiting if isinstance(one, Ban) and one.user_id in user_ids),
    ]
