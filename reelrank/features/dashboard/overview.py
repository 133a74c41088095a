"""Everything that the dashboard shows, as plain JSON. None of it needs Spark."""

import logging
from collections import Counter, defaultdict
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from reelrank.db.database import Database
from reelrank.domain.errors import ReelrankError
from reelrank.domain.tally import Tally
from reelrank.domain.times import now_ms
from reelrank.features.dashboard.alert_list import alerts_page
from reelrank.features.dashboard.samples import History, Point
from reelrank.monitoring.runs import SCHEDULED, RunRecord, recent_runs
from reelrank.runtime import Runtime
from reelrank.serving.queries import Queries
from reelrank.serving.store.base import NoSuchTable
from reelrank.warehouse.master.manifest import Manifest

logger = logging.getLogger(__name__)
_RUNS_OF_A_KIND = 30
_LISTED_RUNS = 6


def overview(runtime: Runtime, span: str, page: int = 1) -> dict[str, Any]:
    """A part that is down empties its own panels, and is named in `down`."""
    health = runtime.health.full()
    added = [feature.dashboard(runtime) for feature in runtime.features]
    down = list(health.down)
    shown: dict[str, Any] = {
        "time_ms": now_ms(),
        "span": span,
        "down": down,
        "problems": [problem.as_json() for problem in health.problems],
        "open_alerts": health.open_alerts,
        "disk": health.disk._asdict(),
        "stream": msgspec.to_builtins(health.stream),
        "last_minute": Point(now_ms())._asdict(),
        "alerts_page": 1,
        "alerts_pages": 1,
    }
    shown |= {name: [] for name in ("history", "quality", "runs", "builds", "alerts")}
    shown |= {name: value for data in added for name, value in data.without_database.items()}
    is_published = bool(health.stream.generation)

    def from_database() -> dict[str, Any]:
        return {
            "quality": _quality(runtime.queries, runtime.master.manifest(), is_published),
            **_runs(runtime.database),
            **alerts_page(runtime.database, runtime.queries if is_published else None, page),
            **{name: value for data in added for name, value in data.from_database().items()},
        }

    for part, read in ("history", partial(_history, History(runtime.home), span)), ("database", from_database):
        try:
            shown |= {} if part in down else read()
        except ReelrankError as error:
            logger.warning("%s", error)
            down.append(part)
    return shown


def _history(history: History, span: str) -> dict[str, Any]:
    points = [point._asdict() for point in history.points(span, now_ms())]
    return {"history": points, "last_minute": history.last_minute(now_ms())._asdict()}


def _quality(queries: Queries, manifest: Manifest, is_published: bool) -> list[dict[str, Any]]:
    """The rows of every load, and the stream's since the live generation's batch."""
    tallies: defaultdict[str, Tally] = defaultdict(Tally)
    last_load = None
    with suppress(ReelrankError, NoSuchTable):
        if is_published:
            view = queries.live()
            tallies["the log"], last_load = view.tally(), view.generation.last_load
    for load in manifest.loads:
        # What was archived from the log since that batch is in the stream's tally too.
        if load.origin != "log" or last_load is None or load.number <= last_load:
            tallies["the log" if load.origin == "log" else "files"] += sum(load.tallies.values(), Tally())
    return [
        {"source": source, **tally.summary(), "reasons": dict(Counter(tally.rejected_by_reason).most_common())}
        for source, tally in sorted(tallies.items())
        if tally.read
    ]


def _runs(database: Database) -> dict[str, Any]:
    builds = [run for kind in ("batch", SCHEDULED) for run in recent_runs(database, kind, _RUNS_OF_A_KIND)]
    return {
        "runs": [_run(run) for run in recent_runs(database, limit=_LISTED_RUNS)],
        "builds": [_run(run) for run in sorted(builds, key=lambda run: run.id)],
    }


def _run(run: RunRecord) -> dict[str, Any]:
    fields = {"id": run.id, "kind": run.kind, "status": run.status, "started_ms": run.started_ms}
    return fields | {"seconds": run.seconds, "error": run.details.get("error")}
