"""How a home is doing: its problems, its parts, its lag, its last runs and its disk."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import format_timestamp
from reelrank.domain.wording import counted
from reelrank.eventlog.base import distance
from reelrank.feature import StatusLine
from reelrank.monitoring.health import PARTS
from reelrank.monitoring.problems import Problem
from reelrank.monitoring.runs import last_runs
from reelrank.runtime import Runtime
from reelrank.serving.schema.generation import Tables
from reelrank.serving.schema.generation_pointer import Generations
from reelrank.serving.store.base import Store
from reelrank.system.disk import DiskState
from reelrank.system.home import FORMAT_VERSION
from reelrank.warehouse.master.manifest import Manifest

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
    disk: DiskState = "ok"
    problems: list[dict[str, str]] = []
    open_alerts: int | None = None
    of_features: list[StatusLine] = []


def home_status(runtime: Runtime) -> Status:
    """The site's health, with what only a command can afford to look at: master data and the size of each folder."""
    settings = runtime.settings
    if not runtime.has_site():
        raise ReelrankError(f"{settings.home} is not a home yet. Run `reelrank ingest`, or give --home.")
    health, manifest = runtime.health.full(), None
    status = Status(str(settings.home), running={"up": runtime.home.is_locked("up")})
    with health.checking("master"):
        manifest = runtime.master.manifest()
        if missing := runtime.master.storage.missing_files(manifest.loads):
            message = f"{counted(len(missing), 'file is', 'files are')} missing, such as {missing[0]}."
            health.problems.insert(0, Problem("files_missing", "critical", message, "Restore from a backup."))
            raise ReelrankError(f"{message} Restore from a backup.")
    if health.stream.generation:
        with health.checking("store"):
            status.generation = _live_generation(runtime.store, manifest)
    if manifest and "log" not in health.down:
        with health.checking("log"):
            log_id, _, end = runtime.log.extent()
            status.unarchived_events = distance(manifest.archived.get(log_id, {}), end)
    if "database" not in health.down:
        with health.checking("database"):
            status.running |= {name: runtime.database.is_locked(name) for name in ("stream", "batch")}
            for kind, run in last_runs(runtime.database).items():
                status.last_runs[kind] = LastRun(run.id, run.status, format_timestamp(run.started_ms))
            status.of_features = [line for feature in runtime.features for line in feature.status(runtime)]
    status.parts = {part: health.down.get(part, OK) for part in ("master", *PARTS)}
    status.problems, status.open_alerts = [problem.as_json() for problem in health.problems], health.open_alerts
    status.stream_lag, status.disk, status.free_bytes = health.stream.lag, health.disk.state, health.disk.free_bytes
    sizes = {entry.name: _size(entry) for entry in settings.home.iterdir()}
    status.disk_bytes = {name: size for name, size in sorted(sizes.items(), key=lambda item: -item[1]) if size}
    return status


def _live_generation(store: Store, manifest: Manifest | None) -> LiveGeneration | None:
    if (live := Generations(store).live()) is None:
        return None
    applied_ms = Tables(store, live).progress().applied_ms
    waiting = len(manifest.unpublished(live.last_load, live.built_ms)) if manifest else 0
    latest = format_timestamp(applied_ms) if applied_ms else None
    return LiveGeneration(live.id, format_timestamp(live.built_ms), latest, waiting)


def _size(path: Path) -> int:
    total = 0
    for file in [path, *(Path(folder, name) for folder, _, names in os.walk(path) for name in names)]:
        with suppress(FileNotFoundError):  # running jobs make and remove files all the time
            total += 0 if file.is_dir() else file.lstat().st_size
    return total
