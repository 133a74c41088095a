"""Everything that the dashboard shows, as plain JSON. None of it needs Spark."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from reelrank.db.database import Database
from reelrank.domain.errors import ReelrankError
from reelrank.domain.tally import Tally
from reelrank.domain.times import now_ms
from reelrank.feature import DashboardData
from reelrank.features.dashboard.history import History
from reelrank.features.dashboard.stream_state import stream_state
from reelrank.monitoring.alerts import ListedAlert, list_alerts
from reelrank.monitoring.runs import RunRecord, recent_runs
from reelrank.runtime import Runtime
from reelrank.serving.queries import Queries
from reelrank.serving.store import NoSuchTable
from reelrank.warehouse.manifest import Manifest

logger = logging.getLogger(__name__)
_RUNS_OF_A_KIND = 30
_LISTED_RUNS = 6
_ALERTS = 30


def overview(runtime: Runtime, span: str) -> dict[str, Any]:
    """A part that is down empties its own panels, and is named in `down`."""
    stream = stream_state(runtime.queries, runtime.log)
    added = [feature.dashboard(runtime) for feature in runtime.features]
    down = [part for part, is_up in stream.parts_up().items() if not is_up]
    shown: dict[str, Any] = {"time_ms": now_ms(), "span": span, "down": down, "stream": msgspec.to_builtins(stream)}
    shown |= {name: [] for name in ("history", "quality", "runs", "builds", "alerts")}
    shown |= {name: value for data in added for name, value in data.without_database.items()}
    readers: dict[str, Callable[[], dict[str, Any]]] = {
        "history": lambda: {"history": [point._asdict() for point in History(runtime.home).points(span, now_ms())]},
        "manifest": lambda: {"quality": _quality(runtime.queries, runtime.master.manifest(), bool(stream.generation))},
        "database": lambda: _from_database(runtime.database, added),
    }
    for part, read in readers.items():
        try:
            shown |= read()
        except ReelrankError as error:
            logger.warning("%s", error)
            down.append(part)
    return shown


def _quality(queries: Queries, manifest: Manifest, is_published: bool) -> list[dict[str, Any]]:
    """The rows of every load, and the stream's since the live generation's batch."""
    tallies: defaultdict[str, Tally] = defaultdict(Tally)
    last_load = None
    with suppress(ReelrankError, NoSuchTable):
        if is_published:
            view = queries.live()
            tallies["the log"], last_load = view.progress().tally, view.generation.last_load
    for load in manifest.loads:
        # What was archived from the log since that batch is in the stream's tally too.
        if load.origin != "log" or last_load is None or load.number <= last_load:
            tallies["the log" if load.origin == "log" else "files"] += sum(load.tallies.values(), Tally())
    return [
        {"source": source, **tally.summary(), "reasons": dict(Counter(tally.rejected_by_reason).most_common())}
        for source, tally in sorted(tallies.items())
        if tally.read
    ]


def _from_database(database: Database, added: Sequence[DashboardData]) -> dict[str, Any]:
    builds = [run for kind in ("batch", "scheduled") for run in recent_runs(database, kind, _RUNS_OF_A_KIND)]
    return {
        "runs": [_run(run) for run in recent_runs(database, limit=_LISTED_RUNS)],
        "builds": [_run(run) for run in sorted(builds, key=lambda run: run.id)],
        "alerts": [_alert(listed) for listed in list_alerts(database, _ALERTS)],
        **{name: value for data in added for name, value in data.from_database().items()},
    }


def _run(run: RunRecord) -> dict[str, Any]:
    fields = {"id": run.id, "kind": run.kind, "status": run.status, "started_ms": run.started_ms}
    return fields | {"seconds": (run.updated_ms - run.started_ms) / 1000, "error": run.details.get("error")}


def _alert(listed: ListedAlert) -> dict[str, Any]:
    """Without its accounts, which can be thousands."""
    key, kind, message, details, raised_ms = listed.alert
    fields = {"id": key, "kind": kind, "message": message, "raised_ms": raised_ms, "movie_id": details.get("movie_id")}
    return fields | {"accounts": listed.accounts, "excluded": listed.is_excluded}
