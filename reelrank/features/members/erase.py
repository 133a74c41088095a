"""Erasing a user. Every step can be repeated, so one that was cut short is finished by running it again."""

from collections import Counter
from collections.abc import Callable, Container, Iterator
from typing import Any

from sqlalchemy import Connection, Table, delete, select, update

from reelrank.db.database import Database
from reelrank.db.job_queue import JobQueue
from reelrank.db.tables import alerts, exclusions, lookups, runs
from reelrank.domain.erasure import ErasedUsers, without_mentions
from reelrank.domain.errors import InvalidEvent
from reelrank.domain.events import Edit, decode_event
from reelrank.domain.owners import owner_of
from reelrank.domain.scale import Scale
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import Record
from reelrank.feature import Erasure
from reelrank.features.members import ERASE, MERGE, MERGE_VISITOR
from reelrank.features.members.tables import sign_in_links
from reelrank.monitoring.runs import recorded_run
from reelrank.runtime import EVENTS, Runtime
from reelrank.serving.schema.generation_pointer import Directory
from reelrank.serving.write.user_erasure import forget_user
from reelrank.settings import EMBEDDED
from reelrank.system.files import Busy
from reelrank.warehouse.master.draft import delete_unused, open_draft
from reelrank.warehouse.master.schemas import USER_TABLES
from reelrank.warehouse.master.user_data import erase_file_names, erase_rows
from reelrank.webapp.request.clients import RateLimit

_JOBS_OF_USERS = ERASE, MERGE, MERGE_VISITOR
_QUOTING_FIELDS = {
    "message",
    "differences",
    "cause",
    "error",
    "source",
    "done",
    "refused",
    "left",
    "skipped",
    "waiting",
}


def erase_unless_busy(runtime: Runtime, user_id: str) -> Erasure:
    """Waiting its turn, an erasure would keep the request open, and hold up a batch for as long as training runs."""
    if any(map(runtime.database.is_locked, ("batch", "readers", "load"))):
        raise Busy("Another job is using master data.")
    if Directory(runtime.store).needs_rebuild():
        raise Busy("The store is being rebuilt.")
    return erase_user(runtime, user_id)


def erase_user(runtime: Runtime, user_id: str) -> Erasure:
    settings, home, master, database = runtime.settings, runtime.home, runtime.master, runtime.database
    places = {"log": settings.log, "store": settings.store, "db": settings.db.get_secret_value()}
    on_servers = [part for part, place in places.items() if place != EMBEDDED]
    removed, waiting = Counter[str](), list(_what_must_wait(on_servers, settings.keep_log_days))
    with master.rewrite_lock(), recorded_run(database, "erase") as run:
        with open_draft(master) as draft:  # which also clears what a killed ingest left
            erased = master.erased.update(lambda erased: erased.with_user(user_id, now_ms()))
            delete_unused(master, draft.manifest.discarded)
            for table in USER_TABLES:
                removed[table.removeprefix("user_")] = erase_rows(draft, table, user_id)
            removed["quarantined"] = erase_rows(draft, "quarantine", user_id)
            erase_file_names(draft, user_id)
        forget_user(runtime.store, user_id, erased.latest_ms())
        for feature in runtime.features:
            erasure = feature.erase_user(runtime, user_id)
            removed.update(erasure.removed)
            waiting += erasure.waiting
        # Last: an exclusion may have been hiding their events, and a feature may have logged one meanwhile.
        is_theirs = _events_of(user_id, master.manifest().rating_scale, erased)
        removed["log_records"] += runtime.embedded_topic(EVENTS).erase(is_theirs)  # Kafka cannot remove single records
        RateLimit(home.write_counts).forget(f"user_id {user_id}")
        removed["lookups"] = _erase_from_database(database, user_id)
        queue = JobQueue(database)
        queue.withdraw(theirs := [job for job in queue.pending(*_JOBS_OF_USERS) if user_id in job.arguments])
        database.scrub()
        run.note(removed=removed)
    erasure = Erasure(dict(removed), waiting)
    for job in theirs:
        queue.finish(job, **({"result": erasure} if job.kind == ERASE else {"refusal": "The user has been erased."}))
    return erasure


def _events_of(user_id: str, scale: Scale, erased: ErasedUsers) -> Callable[[Record], bool]:
    def is_theirs(record: Record) -> bool:
        try:
            event = decode_event(record.payload, record.logged_ms, scale)
        except InvalidEvent:
            return owner_of(record.excerpt()) == user_id
        return not isinstance(event, Edit) and event.user_id == user_id and erased.covers(user_id, event.time_ms)

    return is_theirs


def _erase_from_database(database: Database, user_id: str) -> int:
    """Returns how many lookups went."""
    with database.transaction() as connection:
        theirs = delete(lookups).where(lookups.c.subject == "user", lookups.c.subject_id == user_id)
        removed = connection.execute(theirs).rowcount
        for table in exclusions, sign_in_links:
            connection.execute(delete(table).where(table.c.user_id == user_id))
        _reword(connection, runs, ["details"], user_id)
        _reword(connection, alerts, ["message", "details"], user_id)
    return removed


def _what_must_wait(on_servers: Container[str], keep_log_days: float) -> Iterator[str]:
    yield "The derived Hive tables and the store's older copies keep the user until the next `reelrank batch`."
    if "log" in on_servers:
        yield (
            f"Kafka keeps the user's records until `reelrank tidy` trims them, {keep_log_days:g} days after "
            "they were written, and then until the broker deletes their segments. No job uses them."
        )
    if "store" in on_servers:
        yield "HBase keeps deleted cells in its write-ahead log, archive folder and snapshots until its own cleanup."
    if "db" in on_servers:
        yield "PostgreSQL keeps deleted rows until VACUUM, and in its WAL archive and base backups."
    yield "Older backups, and exports that were uploaded or written outside the home, are yours to delete."
    yield "So are the files that you ingested, also those that the drop folder keeps in done/ and failed/."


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
