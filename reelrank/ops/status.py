"""How a home is doing: its parts, its lag, its last runs and its disk."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from sqlalchemy import func, select

from reelrank.db.tables import runs
from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import format_timestamp
from reelrank.eventlog.base import Position, distance
from reelrank.runtime import Runtime
from reelrank.serving.directory import Directory
from reelrank.serving.generation import Tables
from reelrank.serving.store import NoSuchTable
from reelrank.system.home import FORMAT_VERSION

OK = "ok"


class LiveGeneration(msgspec.Struct):
    id: str
    built: str
    last_event_applied: str | None
    loads_waiting: int  # ingested or undone since, and so waiting for a batch


class LastRun(msgspec.Struct):
    id: int
    status: str
    started: str


class Status(msgspec.Struct):
    home: str
    format: int = FORMAT_VERSION
    parts: dict[str, str] = {}  # "ok", or what is wrong
    running: dict[str, bool] = {}
    generation: LiveGeneration | None = None
    stream_lag: int | None = None
    unarchived_events: int | None = None
    last_runs: dict[str, LastRun] = {}
    disk_bytes: dict[str, int] = {}
    free_bytes: int = 0

    @contextmanager
    def checking(self, part: str) -> Iterator[None]:
        self.parts[part] = OK
        try:
            yield
        except (ReelrankError, OSError, NoSuchTable) as error:
            self.parts[part] = str(error)


def home_status(runtime: Runtime) -> Status:
    """A part that is down is reported, and the rest is still looked at."""
    settings = runtime.settings
    if not runtime.has_site():
        raise ReelrankError(f"{settings.home} is not a home yet. Run `reelrank ingest`, or give --home.")
    master = runtime.master
    status = Status(str(settings.home))
    status.running = {"up": runtime.home.is_locked("up")}
    manifest = applied = None
    with status.checking("master"):
        manifest = master.manifest()
        if missing := master.storage.missing_files(manifest.loads):
            raise ReelrankError(f"{len(missing):,} files are missing, such as {missing[0]}. Restore from a backup.")
    with status.checking("store"):
        if live := Directory(runtime.store).live():
            progress = Tables(runtime.store, live).progress()
            applied = Position(live.archived.log_id, progress.offsets)
            waiting = manifest and len(manifest.unpublished(live.last_load, live.built_ms))
            latest = format_timestamp(progress.applied_ms) if progress.applied_ms else None
            status.generation = LiveGeneration(live.id, format_timestamp(live.built_ms), latest, waiting or 0)
    with status.checking("log"):
        log_id, _, end = runtime.log.extent()
        status.stream_lag = distance(applied.offsets, end) if applied and applied.log_id == log_id else None
        status.unarchived_events = distance(manifest.archived.get(log_id, {}), end) if manifest else None
    with status.checking("database"):
        status.running |= {name: runtime.database.is_locked(name) for name in ("stream", "batch")}
        latest_runs = select(runs).where(runs.c.id.in_(select(func.max(runs.c.id)).group_by(runs.c.kind)))
        for run in runtime.database.query(latest_runs.order_by(runs.c.id.desc())):
            status.last_runs[run.kind] = LastRun(run.id, run.status, format_timestamp(run.started_ms))
    sizes = {entry.name: _size(entry) for entry in settings.home.iterdir()}
    status.disk_bytes = {name: size for name, size in sorted(sizes.items(), key=lambda item: -item[1]) if size}
    status.free_bytes = shutil.disk_usage(settings.home).free
    return status


def _size(path: Path) -> int:
    total = 0
    for file in [path, *(Path(folder, name) for folder, _, names in os.walk(path) for name in names)]:
        with suppress(FileNotFoundError):  # running jobs make and remove files all the time
            total += 0 if file.is_dir() else file.lstat().st_size
    return total
