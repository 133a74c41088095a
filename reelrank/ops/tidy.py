"""Applies the retention settings, so that the disk stays bounded."""

import logging
import shutil
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import delete

from reelrank.db.database import Database
from reelrank.db.tables import runs
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.eventlog.connect import open_log, open_served_log
from reelrank.features.experiments.records import Experiments
from reelrank.features.recommend.impression_archive import archive_served, delete_served_before
from reelrank.features.recommend.registry import Registry
from reelrank.features.reviews.quarantine import prune_rejected
from reelrank.monitoring.runs import RUNNING, recorded_run
from reelrank.ops.drop_folder import DONE, DropFolder
from reelrank.serving.connect import open_store
from reelrank.serving.directory import Directory
from reelrank.settings import Settings
from reelrank.system.home import Home
from reelrank.warehouse.compaction import prune_quarantine
from reelrank.warehouse.master import MasterData

logger = logging.getLogger(__name__)


def tidy(settings: Settings) -> dict[str, int]:
    """Returns how many of each thing were removed."""
    home = Home(settings.home)
    with (
        home.batch_lock(),
        home.lock("readers", waiting="Waiting for the jobs that read master data"),
        recorded_run(Database(settings), "tidy") as run,
    ):
        removed = {name: prune(settings) for name, prune in _PRUNERS.items()}
        run.note(removed=removed)
    return removed


def _trim_log(settings: Settings) -> int:
    """Only below the live generation's batch: the stream and an audit read on from there."""
    with closing(open_store(settings)) as store, closing(open_log(settings)) as log:
        directory = Directory(store)
        directory.drop_retired(settings.grace_seconds)
        if (live := directory.live()) is None or live.archived.log_id != log.extent().log_id:
            return 0
        archived = MasterData(settings).manifest().archived.get(live.archived.log_id, {})
        safe = {partition: min(end, archived.get(partition, 0)) for partition, end in live.archived.offsets.items()}
        return log.trim(safe, _ago_ms(settings.keep_log_days))


def _prune_served_lists(settings: Settings) -> int:
    archived = archive_served(settings)
    with closing(open_served_log(settings)) as log:
        log.trim(archived.offsets, _ago_ms(min(settings.keep_log_days, settings.keep_served_days)))
    return delete_served_before(settings, datetime.fromtimestamp(_ago_ms(settings.keep_served_days) / 1000, UTC).date())


def _prune_quarantine(settings: Settings) -> int:
    before_ms = _ago_ms(settings.keep_quarantine_days)
    return prune_quarantine(MasterData(settings), before_ms) + prune_rejected(Database(settings), before_ms)


def _prune_models(settings: Settings) -> int:
    return len(Registry(settings).prune(settings.keep_models, Experiments(settings).models_in_use()))


def _prune_dropped_files(settings: Settings) -> int:
    """By when they were filed, not written. Those that failed stay for someone to look at."""
    return _remove_older(DropFolder(settings).root / DONE, settings.keep_dropped_days)


def _prune_hit_rate_files(settings: Settings) -> int:
    return _remove_older(Home(settings.home).hit_rates, settings.keep_runs_days)


def _prune_runs(settings: Settings) -> int:
    old = delete(runs).where(runs.c.updated_ms < _ago_ms(settings.keep_runs_days), runs.c.status != RUNNING)
    with Database(settings).transaction() as connection:
        return connection.execute(old).rowcount


def _remove_older(folder: Path, days: float) -> int:
    old = [entry for entry in folder.glob("*") if entry.lstat().st_ctime * 1000 < _ago_ms(days)]
    for entry in old:
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink()
    return len(old)


def _ago_ms(days: float) -> int:
    return max(0, now_ms() + 1 - round(days * DAY_MS))


_PRUNERS: dict[str, Callable[[Settings], int]] = {
    "log_records": _trim_log,
    "served_lists": _prune_served_lists,
    "quarantined_rows": _prune_quarantine,
    "models": _prune_models,
    "dropped_files": _prune_dropped_files,
    "hit_rate_files": _prune_hit_rate_files,
    "runs": _prune_runs,
}
