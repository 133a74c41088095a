"""The record of each run: an ingest, a batch, a spell of streaming, a scheduled run."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

from sqlalchemy import insert, select, update

from reelrank.db.database import Database
from reelrank.db.tables import runs
from reelrank.domain.tally import Tally
from reelrank.domain.times import now_ms

RUNNING, OK, FAILED, INTERRUPTED = "running", "ok", "failed", "interrupted"


class RunRecord(NamedTuple):
    id: int
    kind: str
    status: str
    started_ms: int
    updated_ms: int
    details: dict[str, Any]


class Run:
    def __init__(self, database: Database, run_id: int, details: Mapping[str, Any]) -> None:
        self.id = run_id
        self.details = dict(details)
        self._database = database

    def note(self, **details: Any) -> None:
        """Add to its details, durably. Values must be JSON."""
        self.details |= details
        self._save()

    def note_rows(self, tallies: Mapping[str, Tally]) -> None:
        """Its account of rows, by subject."""
        read = {subject: tally for subject, tally in tallies.items() if tally.read}
        self.note(rows={name: tally.summary() | {"reasons": tally.rejected_by_reason} for name, tally in read.items()})

    def finish(self, error: BaseException | None) -> None:
        """`error` is what ended it."""
        if isinstance(error, Exception):
            self.details["error"] = str(error) or type(error).__name__
        self._save(status=OK if error is None else FAILED if isinstance(error, Exception) else INTERRUPTED)

    def _save(self, **values: str) -> None:
        changes = {"details": self.details, "updated_ms": now_ms(), **values}
        self._database.execute(update(runs).where(runs.c.id == self.id).values(changes))


def start_run(database: Database, kind: str, **details: Any) -> Run:
    """One whose process is killed stays `running` until `close_abandoned`."""
    with database.transaction() as connection:
        row = {"kind": kind, "status": RUNNING, "started_ms": now_ms(), "updated_ms": now_ms(), "details": details}
        return Run(database, connection.execute(insert(runs).values(row).returning(runs.c.id)).scalar_one(), details)


@contextmanager
def recorded_run(database: Database, kind: str, **details: Any) -> Iterator[Run]:
    run = start_run(database, kind, **details)
    try:
        yield run
    except BaseException as error:
        run.finish(error)
        raise
    run.finish(None)


@contextmanager
def exclusive_run(database: Database, kind: str, **details: Any) -> Iterator[Run]:
    """A recorded run under the lock of its kind."""
    with job_lock(database, kind):
        close_abandoned(database, kind)
        with recorded_run(database, kind, **details) as run:
            yield run


def job_lock(database: Database, kind: str) -> AbstractContextManager[object]:
    return database.lock(kind, waiting=f"Waiting for another `reelrank {kind}` to finish")


def close_abandoned(database: Database, kind: str) -> None:
    """Call while holding the lock that every run of this kind holds."""
    database.execute(update(runs).where(runs.c.kind == kind, runs.c.status == RUNNING).values(status=INTERRUPTED))


def recent_runs(database: Database, kind: str | None = None, limit: int = 20) -> list[RunRecord]:
    """Newest first."""
    query = select(runs).order_by(runs.c.id.desc()).limit(limit)
    return [RunRecord(*row) for row in database.query(query.where(runs.c.kind == kind) if kind else query)]
