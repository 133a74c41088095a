"""Erasing a user. Every step can be repeated, so one that was cut short is finished by running it again."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table, delete, select, update

from reelrank.db.database import Database
from reelrank.db.sqlite import SqliteFile
from reelrank.db.tables import alerts, lookups, runs
from reelrank.domain.erasure import erased_users_file, possible_owners, without_mentions
from reelrank.domain.errors import InvalidEvent
from reelrank.domain.events import decode_event
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import Record
from reelrank.eventlog.connect import embedded_log, embedded_served_log, open_log
from reelrank.features.recommend.impression_archive import archive_served, erase_served
from reelrank.features.recommend.impressions import decode_impression
from reelrank.features.reviews.personal import erase_reviews
from reelrank.monitoring.alert_list import erase_from_alerts
from reelrank.monitoring.runs import recorded_run
from reelrank.serving.connect import open_store
from reelrank.serving.writer import LiveWriter, NeedsBatch, forget_user
from reelrank.settings import EMBEDDED, Settings
from reelrank.system.home import Home
from reelrank.warehouse.compaction import delete_discarded_now
from reelrank.warehouse.loads import open_load
from reelrank.warehouse.master import MasterData
from reelrank.warehouse.personal import erase_file_names, erase_rows

_QUOTING_FIELDS = {"message", "cause", "error", "source", "done", "refused", "left", "skipped", "waiting"}


class Erasure(NamedTuple):
    removed: dict[str, int]
    waiting: list[str]  # where the user may still be found, and what ends that


def erase_user(settings: Settings, user_id: str) -> Erasure:
    master, database = MasterData(settings), Database(settings)
    home = master.home
    with (
        home.batch_lock(),
        home.lock("export", waiting="Waiting for an export to finish"),
        home.lock("readers", waiting="Waiting for the jobs that read master data"),
        recorded_run(database, "erase") as run,
    ):
        removed = erase_reviews(settings, user_id)  # first, or their outbox could send a vote again
        quarantined_reviews = removed.pop("quarantined")
        with open_load(master, "files"):  # which also clears what a killed ingest left
            _mark_as_erased(settings, user_id)
            delete_discarded_now(master)
            removed["events"] = erase_rows(master, "events", user_id)
            removed["quarantined"] = erase_rows(master, "quarantine", user_id) + quarantined_reviews
            erase_file_names(master, user_id)
        removed |= erase_from_database(database, user_id)  # after their events, which an exclusion may be hiding
        archive_served(settings)
        removed["served_lists"] = erase_served(settings, user_id)
        removed["log_records"] = erase_from_embedded_logs(master, user_id)
        shutil.rmtree(home.exports, ignore_errors=True)  # the next export writes them anew
        run.note(removed=removed)
    return Erasure(removed, list(_what_must_wait(settings)))


def _mark_as_erased(settings: Settings, user_id: str) -> None:
    """Under the writer's lock, so that every event is either taken out here or dropped when it comes."""
    home = Home(settings.home)
    with closing(open_store(settings)) as store, closing(open_log(settings)) as log, ExitStack() as locked:
        live = None
        with suppress(NeedsBatch):
            live = locked.enter_context(LiveWriter(home, store, log).locked(log.extent().log_id))
        erased = erased_users_file(home)
        erased.write(erased.read(afresh=True).with_user(user_id, now_ms()))
        if live:
            forget_user(live, user_id)


def _what_must_wait(settings: Settings) -> Iterator[str]:
    yield "The derived Hive tables and the store's older copies keep the user until the next `reelrank batch`."
    yield "Trained models hold no user ids, but reflect the user's ratings until `reelrank train` replaces them."
    if settings.log != EMBEDDED:
        yield (
            f"Kafka keeps the user's records until `reelrank tidy` trims them, {settings.keep_log_days:g} days after "
            "they were written, and then until the broker deletes their segments. No job uses them."
        )
    if settings.store != EMBEDDED:
        yield "HBase keeps deleted cells in its write-ahead log, archive folder and snapshots until its own cleanup."
    if settings.db.get_secret_value() != EMBEDDED:
        yield "PostgreSQL keeps deleted rows until VACUUM, and in its WAL archive and base backups."
    yield "Older backups, and exports that were uploaded or written outside the home, are yours to delete."
    yield "So are the files that you ingested, also those that the drop folder keeps in done/ and failed/."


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
            return decode_impression(record.payload).user_id == user_id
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


def erase_from_database(database: Database, user_id: str) -> dict[str, int]:
    with database.transaction() as connection:
        theirs = delete(lookups).where(lookups.c.subject == "user", lookups.c.subject_id == user_id)
        removed = {"lookups": connection.execute(theirs).rowcount}
        _reword(connection, runs, ["details"], user_id)
        _reword(connection, alerts, ["message", "details"], user_id)
    removed["alerts"] = erase_from_alerts(database, user_id)
    database.scrub()
    return removed


def _reword(connection: Connection, table: Table, columns: list[str], user_id: str) -> None:
    [key] = table.primary_key
    for found, *values in connection.execute(select(key, *(table.c[name] for name in columns))).all():
        stored = dict(zip(columns, values, strict=True))
        if (reworded := _without(stored, user_id, is_quoting=False)) != stored:
            connection.execute(update(table).where(key == found).values(reworded))


def _without(value: Any, user_id: str, *, is_quoting: bool) -> Any:
    """Only the fields that can quote a row or name a file are touched: a user may well be called `ok`."""
    if isinstance(value, dict):
        return {
            _without(name, user_id, is_quoting=is_quoting): _without(
                part, user_id, is_quoting=is_quoting or name in _QUOTING_FIELDS
            )
            for name, part in value.items()
        }
    if isinstance(value, list):
        return [_without(part, user_id, is_quoting=is_quoting) for part in value]
    return without_mentions(value, user_id) if is_quoting and isinstance(value, str) else value
