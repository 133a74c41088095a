"""Erasing a user, and all who were merged into them, as of the request. Every step can be repeated.

One job takes them off the site at once. A second, the purge, rewrites files when no other job is reading them.
"""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from sqlalchemy import Connection, Table, delete, select, update

from reelrank.db.database import Database
from reelrank.db.job_kinds import PURGE
from reelrank.db.job_queue import JobQueue
from reelrank.db.tables import alerts, exclusions, lookups, runs
from reelrank.domain.erasure import ErasedUsers, owner_of, without_mentions
from reelrank.domain.errors import InvalidEvent
from reelrank.domain.events import Edit, decode_event
from reelrank.domain.scale import Scale
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import Record
from reelrank.feature import Erasure
from reelrank.features.members.asking import added_up, mark_erased
from reelrank.monitoring.runs import recorded_run
from reelrank.runtime import EVENTS, Runtime
from reelrank.serving.schema.generation_pointer import Generations, OutdatedStore
from reelrank.serving.write.user_erasure import forget_user
from reelrank.settings import EMBEDDED
from reelrank.system.files import Busy
from reelrank.warehouse.master.draft import delete_unused, open_draft
from reelrank.warehouse.master.earlier_merges import recover_merges
from reelrank.warehouse.master.master_data import MasterData
from reelrank.warehouse.master.schemas import USER_TABLES
from reelrank.warehouse.master.user_data import erase_file_names, erase_rows
from reelrank.webapp.request.clients import RateLimit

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


def hide_user(runtime: Runtime, user_id: str, asked_ms: str) -> tuple[int, dict[str, int]]:
    """Takes them off the site, whatever else is running. Returns the number of the purge's job, and what went."""
    recover_merges(runtime.master, runtime.log)
    erased, removed = mark_erased(runtime.master, user_id, int(asked_ms)), Counter[str]()
    for one in reversed(erased):  # the way that a merge under way moves things
        for feature in runtime.features:
            removed.update(feature.erase_user(runtime, one).removed)
    purge = JobQueue(runtime.database).ask(PURGE, *erased)  # first, so that a batch cannot bring them back
    with suppress(OutdatedStore):  # which serves nobody
        for one, erased_ms in erased.items():
            forget_user(runtime.store, one, erased_ms)
    return purge, dict(removed)


def erase_user(runtime: Runtime, user_id: str) -> Erasure:
    """Both parts, here and now. If it is cut short, a worker finishes the purge."""
    queue, asked_ms = JobQueue(runtime.database), now_ms()
    mark_erased(runtime.master, user_id, asked_ms)
    with queue.done_here(PURGE):
        number, hidden = hide_user(runtime, user_id, str(asked_ms))
        removed, waiting = _purge(runtime, queue.get(number).arguments)
    return Erasure(added_up(hidden, removed), waiting)


def purge_unless_busy(runtime: Runtime, *user_ids: str) -> Erasure:
    """Waiting its turn, a purge would keep the request open, and hold up a batch for as long as training runs."""
    if any(map(runtime.database.is_locked, ("batch", "readers", "load"))):
        raise Busy("Another job is using master data.")
    if Generations(runtime.store).needs_rebuild():
        raise Busy("The store is being rebuilt.")
    return _purge(runtime, list(user_ids))


def _purge(runtime: Runtime, user_ids: list[str]) -> Erasure:
    settings, master, queue = runtime.settings, runtime.master, JobQueue(runtime.database)
    places = {"log": settings.log, "store": settings.store, "db": settings.db.get_secret_value()}
    on_servers = [part for part, place in places.items() if place != EMBEDDED]
    removed, waiting = Counter[str](), list(_what_must_wait(on_servers, settings.keep_log_days))
    with master.rewrite_lock(), recorded_run(runtime.database, "erase") as run:
        own_jobs = [job for job in queue.pending(PURGE) if set(job.arguments) <= set(user_ids)]
        erased = (all_erased := master.erased.read()).among(user_ids)
        removed.update(_erase_from_files(master, erased))
        Generations(runtime.store).abandon_staging()  # a batch that lost its lock may have read their rows
        for user_id, erased_ms in erased.items():
            forget_user(runtime.store, user_id, erased_ms)
            for feature in runtime.features:
                erasure = feature.purge_user(runtime, user_id)
                removed.update(erasure.removed)
                waiting += erasure.waiting
        # Last: an exclusion may have been hiding their events, and a feature may have logged one meanwhile.
        is_theirs = _events_of(erased, master.manifest().rating_scale, all_erased)
        removed["log_records"] += runtime.embedded_topic(EVENTS).erase(is_theirs)  # Kafka cannot remove single records
        for user_id, erased_ms in erased.items():
            RateLimit(runtime.home.write_counts).forget(f"user_id {user_id}")
            removed["lookups"] += _erase_from_database(runtime.database, user_id)
            master.merges.forget(user_id, erased_ms)
        queue.withdraw(own_jobs)
        runtime.database.scrub()
        run.note(removed=removed)
    erasure = Erasure(dict(removed), list(dict.fromkeys(waiting)))
    for job in own_jobs:
        queue.finish(job, result=erasure)
    return erasure


def _erase_from_files(master: MasterData, erased: Mapping[str, int]) -> Counter[str]:
    def is_later(erased_ms: int, row: dict[str, Any]) -> bool:
        """One that was only dated ahead is not."""
        return bool(min(row["time_ms"], row.get("received_ms") or loaded_ms[row["load"]]) > erased_ms)

    removed = Counter[str]()
    with open_draft(master) as draft:  # which also clears what a killed ingest left
        loaded_ms = {load.number: load.loaded_ms for load in draft.manifest.loads}
        delete_unused(master, draft.manifest.discarded)
        for user_id, erased_ms in erased.items():
            for table in USER_TABLES:
                removed[table.removeprefix("user_")] += erase_rows(draft, table, user_id, partial(is_later, erased_ms))
            removed["quarantined"] += erase_rows(draft, "quarantine", user_id)
            erase_file_names(draft, user_id)
    return removed


def _events_of(user_ids: Container[str | None], scale: Scale, erased: ErasedUsers) -> Callable[[Record], bool]:
    def is_theirs(record: Record) -> bool:
        try:
            event = decode_event(record.payload, record.logged_ms, scale)
        except InvalidEvent:
            return owner_of(record.excerpt()) in user_ids
        return not isinstance(event, Edit) and event.user_id in user_ids and erased.covers(event.user_id, event.time_ms)

    return is_theirs


def _erase_from_database(database: Database, user_id: str) -> int:
    """Returns how many lookups went."""
    with database.transaction() as connection:
        theirs = delete(lookups).where(lookups.c.subject == "user", lookups.c.subject_id == user_id)
        removed = connection.execute(theirs).rowcount
        connection.execute(delete(exclusions).where(exclusions.c.user_id == user_id))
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
