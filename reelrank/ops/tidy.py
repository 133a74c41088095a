"""Applies the retention settings, so that the disk stays bounded."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial

from sqlalchemy import delete

from reelrank.db.tables import runs
from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import days_ago_ms
from reelrank.eventlog.base import EventLog
from reelrank.monitoring.runs import RUNNING, recorded_run
from reelrank.ops.drop_folder import DONE, DropFolder
from reelrank.runtime import Runtime
from reelrank.serving.directory import Directory
from reelrank.system.files import remove_older
from reelrank.warehouse.compaction import prune_quarantine
from reelrank.warehouse.manifest import Manifest


def tidy(runtime: Runtime) -> dict[str, int]:
    """Returns how many of each thing were removed. A rule that fails does not keep the others from running."""
    settings, master, directory = runtime.settings, runtime.master, Directory(runtime.store)
    is_old_run = (runs.c.updated_ms < days_ago_ms(settings.keep_runs_days)) & (runs.c.status != RUNNING)

    def drop_old_generations() -> dict[str, int]:
        directory.drop_retired(settings.grace_seconds)
        return {}

    rules: list[Callable[[], Mapping[str, int]]] = [
        drop_old_generations,
        lambda: {"log_records": _trim_log(runtime.log, directory, master.manifest(), settings.keep_log_days)},
        lambda: {"quarantined_rows": prune_quarantine(master, days_ago_ms(settings.keep_quarantine_days))},
        # Files that failed stay for someone to look at.
        lambda: {
            "dropped_files": remove_older(DropFolder(runtime).root / DONE, days_ago_ms(settings.keep_dropped_days))
        },
        lambda: {"runs": runtime.database.execute(delete(runs).where(is_old_run))},
        *(partial(feature.tidy, runtime) for feature in runtime.features),
    ]
    removed, failures = Counter[str](), []
    with runtime.master.rewrite_lock(), recorded_run(runtime.database, "tidy") as run:
        for rule in rules:
            try:
                removed.update(rule())
            except (ReelrankError, OSError) as error:
                failures.append(str(error))
        run.note(removed=removed)
        if failures:
            raise ReelrankError(" ".join(failures))
    return dict(removed)


def _trim_log(log: EventLog, directory: Directory, manifest: Manifest, keep_days: float) -> int:
    """Only below the live generation's batch: the stream and an audit read on from there."""
    if (live := directory.live()) is None or live.archived.log_id != log.extent().log_id:
        return 0
    archived = manifest.archived.get(live.archived.log_id, {})
    safe = {partition: min(end, archived.get(partition, 0)) for partition, end in live.archived.offsets.items()}
    return log.trim(safe, days_ago_ms(keep_days))
