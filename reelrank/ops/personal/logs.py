"""Erasing a user from the logs that are files of the home. Kafka cannot remove single records."""

from contextlib import closing

from reelrank.db.sqlite import SqliteFile
from reelrank.domain.erasure import erased_users_file, possible_owners
from reelrank.domain.errors import InvalidEvent
from reelrank.domain.events import decode_event
from reelrank.domain.scale import HALF_STARS
from reelrank.eventlog.base import Record
from reelrank.eventlog.connect import embedded_log, embedded_served_log
from reelrank.features.recommend.impressions import decode_served
from reelrank.warehouse.master import MasterData


def erase_from_embedded_logs(master: MasterData, user_id: str) -> int:
    home, scale = master.home, master.manifest().scale or HALF_STARS
    erased = erased_users_file(home).read()

    def is_their_event(record: Record) -> bool:
        try:
            event = decode_event(record.payload, record.logged_ms, scale)
        except InvalidEvent:
            return user_id in possible_owners(record.excerpt())
        return event.user_id == user_id and erased.covers(user_id, event.time_ms)

    def is_their_list(record: Record) -> bool:
        try:
            return decode_served(record.payload).user_id == user_id
        except InvalidEvent:
            return user_id in possible_owners(record.excerpt())

    count = 0
    for log, is_theirs in (embedded_log(home), is_their_event), (embedded_served_log(home), is_their_list):
        if log.path.exists():
            with closing(log):
                count += log.erase(is_theirs)
    with closing(SqliteFile(home.write_counts, part="rate limiter", synchronous="NORMAL")) as counts:
        if counts.path.exists():
            counts.query("DELETE FROM minutes WHERE writer = ?", (f"user_id {user_id}",))
            counts.scrub()
    return count
