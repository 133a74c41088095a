"""The record of each run: an ingest, a batch, a spell of streaming, a scheduled run."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

from sqlalchemy import func, select, update

from reelrank.db.database import Database
from reelrank.db.server import insert_numbered
from reelrank.db.tables import runs
from reelrank.domain.errors import ReelrankError, short_reason
from reelrank.domain.tally import Tally
from reelrank.domain.times import now_ms
from reelrank.system.disk import is_from_full_disk
from reelrank.system.java import DEAD_JVM, is_from_dead_jvm
from reelrank.system.processes import has_ended, this_host

RUNNING, OK, FAILED, INTERRUPTED = "running", "ok", "failed", "interrupted"
SCHEDULED = "scheduled"  # a kind


class RunRecord(NamedTuple):
    id: int
    kind: str
    status: str
    started_ms: int
    updated_ms: int
    details: dict[str, Any]

    @property
    def seconds(self) -> float:
        """So far, if it is running."""
        return ((now_ms() if self.status == RUNNING else self.updated_ms) - self.started_ms) / 1000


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
            self.details["error"] = failure_reason(error)
        self._save(status=OK if error is None else FAILED if isinstance(error, Exception) else INTERRUPTED)

    def _save(self, **values: str) -> None:
        changes = {"details": self.details, "updated_ms": now_ms(), **values}
        self._database.execute_urgently(update(runs).where(runs.c.id == self.id).values(changes))


def failure_reason(error: BaseException) -> str:
    reason = DEAD_JVM if is_from_dead_jvm(error) and not isinstance(error, ReelrankError) else short_reason(error)
    if not is_from_full_disk(error):
        return reason
    cause = reason.splitlines()[0].rstrip(".")
    return f"{cause}." if "disk is full" in cause else f"The disk is full: {cause}."


def start_run(database: Database, kind: str, **details: Any) -> Run:
    """If its process is killed, this host sees so at once. To others it stays `running` until `close_abandoned`."""
    with database.transaction() as connection:
        row = {"kind": kind, "status": RUNNING, "started_ms": now_ms(), "updated_ms": now_ms(), "details": details}
        row |= {"host": this_host(), "pid": os.getpid()}
        return Run(database, insert_numbered(connection, runs, row), details)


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
    return list(map(_as_it_stands, database.query(query.where(runs.c.kind == kind) if kind else query)))


def last_runs(database: Database) -> dict[str, RunRecord]:
    """By kind, newest first."""
    query = select(runs).where(runs.c.id.in_(select(func.max(runs.c.id)).group_by(runs.c.kind)))
    return {row.kind: _as_it_stands(row) for row in database.query(query.order_by(runs.c.id.desc()))}


def _as_it_stands(row: Sequence[Any]) -> RunRecord:
    *fields, host, pid = row
    run = RunRecord(*fields)
    return run._replace(status=INTERRUPTED) if run.status == RUNNING and has_ended(host, pid) else run
