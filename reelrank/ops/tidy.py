"""Applies the retention settings, so that the disk stays bounded."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial

from sqlalchemy import delete

from reelrank.db.tables import lookups, runs
from reelrank.domain.errors import ReelrankError, is_bug, short_reason
from reelrank.domain.times import days_ago_ms
from reelrank.eventlog.base import EventLog
from reelrank.monitoring.runs import RUNNING, recorded_run
from reelrank.ops.schedule.drop_folder import DONE, DropFolder
from reelrank.ops.undo import undo_load
from reelrank.runtime import Runtime
from reelrank.serving.schema.generation_pointer import Generations
from reelrank.serving.store.base import Store
from reelrank.system.disk import measure_disk
from reelrank.system.files import remove_older
from reelrank.warehouse.master.compaction import prune_quarantine
from reelrank.warehouse.master.manifest import Manifest
from reelrank.warehouse.master.master_data import MasterData

logger = logging.getLogger(__name__)


def tidy(runtime: Runtime) -> dict[str, int]:
    """Returns how many of each thing were removed. A rule that fails does not keep the others from running."""
    is_full = measure_disk(runtime.home.root).state == "full"
    runtime.home.reserve.release_half()
    runtime.join_site()
    removed, failures = Counter[str](), []
    with runtime.master.rewrite_lock(), recorded_run(runtime.database, "tidy") as run:
        for rule in _rules(runtime, 0 if is_full else runtime.settings.grace_seconds):
            try:
                removed.update(rule())
            except Exception as error:
                if is_bug(error):
                    logger.exception("A bug in a rule of `reelrank tidy`")
                failures.append(short_reason(error))
        run.note(removed=removed)
        if failures:
            raise ReelrankError(" ".join(dict.fromkeys(failures)))
    return dict(removed)


def _rules(runtime: Runtime, grace_seconds: float) -> list[Callable[[], Mapping[str, int]]]:
    """Those that only delete files come first, to make room for those that write."""
    settings, master, generations = runtime.settings, runtime.master, Generations(runtime.store)
    is_old_run = (runs.c.updated_ms < days_ago_ms(settings.keep_runs_days)) & (runs.c.status != RUNNING)
    return [
        lambda: {"generations": _drop_generations(runtime.store, grace_seconds)},
        # Files that failed stay for someone to look at.
        lambda: {
            "dropped_files": remove_older(DropFolder(runtime).root / DONE, days_ago_ms(settings.keep_dropped_days))
        },
        lambda: {"log_records": _trim_log(runtime.log, generations, master.manifest(), settings.keep_log_days)},
        lambda: {"quarantined_rows": prune_quarantine(master, days_ago_ms(settings.keep_quarantine_days))},
        lambda: {"lookups": _expire_lookups(master, days_ago_ms(settings.days_to_keep_lookups))},
        lambda: {"runs": runtime.database.execute(delete(runs).where(is_old_run))},
        *(partial(feature.tidy, runtime) for feature in runtime.features),
    ]


def _drop_generations(store: Store, grace_seconds: float) -> int:
    """Under the batch lock, so one that is being staged was left by a batch that died."""
    generations, before = Generations(store), store.namespaces()
    generations.drop_retired(grace_seconds)
    generations.abandon_staging()
    generations.drop_abandoned()
    return len(before - store.namespaces())


def _trim_log(log: EventLog, generations: Generations, manifest: Manifest, keep_days: float) -> int:
    """Only below the live generation's batch: the stream and an audit read on from there."""
    if (live := generations.outline()) is None or live.archived.log_id != log.extent().log_id:
        return 0
    archived = manifest.archived.get(live.archived.log_id, {})
    safe = {partition: min(end, archived.get(partition, 0)) for partition, end in live.archived.offsets.items()}
    return log.trim(safe, days_ago_ms(keep_days))


def _expire_lookups(master: MasterData, before_ms: int) -> int:
    """What a service said about movies, and the loads that hold it. The next `enrich` asks again."""
    answers = delete(lookups).where(lookups.c.subject == "movie", lookups.c.updated_ms < before_ms)
    removed = master.database.execute(answers)  # first, or `enrich` would load them again
    for load in master.manifest().loads:
        if load.origin == "lookups" and load.loaded_ms < before_ms:
            undo_load(master, load.id, keeps_scale=True)
    return removed
