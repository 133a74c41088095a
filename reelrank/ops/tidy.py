"""Applies the retention settings, so that the disk stays bounded."""

from collections import Counter

from sqlalchemy import delete

from reelrank.db.tables import runs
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
    """Returns how many of each thing were removed."""
    settings, master, directory = runtime.settings, runtime.master, Directory(runtime.store)
    is_old_run = (runs.c.updated_ms < days_ago_ms(settings.keep_runs_days)) & (runs.c.status != RUNNING)
    with runtime.home.rewrite_lock(), recorded_run(runtime.database, "tidy") as run:
        directory.drop_retired(settings.grace_seconds)
        removed = Counter(
            log_records=_trim_log(runtime.log, directory, master.manifest(), days_ago_ms(settings.keep_log_days)),
            quarantined_rows=prune_quarantine(master, days_ago_ms(settings.keep_quarantine_days)),
            # Those that failed stay for someone to look at.
            dropped_files=remove_older(DropFolder(runtime).root / DONE, days_ago_ms(settings.keep_dropped_days)),
            runs=runtime.database.execute(delete(runs).where(is_old_run)),
        )
        for feature in runtime.features:
            removed.update(feature.tidy(runtime))
        run.note(removed=removed)
    return dict(removed)


def _trim_log(log: EventLog, directory: Directory, manifest: Manifest, before_ms: int) -> int:
    """Only below the live generation's batch: the stream and an audit read on from there."""
    if (live := directory.live()) is None or live.archived.log_id != log.extent().log_id:
        return 0
    archived = manifest.archived.get(live.archived.log_id, {})
    safe = {partition: min(end, archived.get(partition, 0)) for partition, end in live.archived.offsets.items()}
    return log.trim(safe, before_ms)
