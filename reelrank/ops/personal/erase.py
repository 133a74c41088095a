"""Erasing a user. Every step can be repeated, so one that was cut short is finished by running it again."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from typing import NamedTuple

from reelrank.db.database import Database
from reelrank.domain.erasure import erased_users_file
from reelrank.domain.settings import EMBEDDED, Settings
from reelrank.domain.times import now_ms
from reelrank.eventlog.connect import open_log
from reelrank.features.recommend.impression_archive import archive_served, erase_served
from reelrank.features.reviews.personal import erase_reviews
from reelrank.monitoring.runs import recorded_run
from reelrank.ops.personal.logs import erase_from_embedded_logs
from reelrank.ops.personal.records import erase_from_database
from reelrank.serving.connect import open_store
from reelrank.serving.erasure import forget_user
from reelrank.serving.writer import LiveWriter, NeedsBatch
from reelrank.system.home import Home
from reelrank.warehouse.compaction import delete_discarded_now
from reelrank.warehouse.loads import open_load
from reelrank.warehouse.master import MasterData
from reelrank.warehouse.personal import erase_file_names, erase_rows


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
    """In one turn of the writer, so that every event is either taken out here or dropped when it comes."""
    home = Home(settings.home)
    with closing(open_store(settings)) as store, closing(open_log(settings)) as log, ExitStack() as turn:
        live = None
        with suppress(NeedsBatch):
            live = turn.enter_context(LiveWriter(home, store, log).turn(log.extent().log_id))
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
