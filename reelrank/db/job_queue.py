"""The table of jobs. Any process asks for one here, and a worker on any host does it: see `reelrank.ops.worker`."""

import time
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, select, update

from reelrank.db.database import Database
from reelrank.db.server import hold_lock, insert_numbered, upsert
from reelrank.db.tables import jobs
from reelrank.domain.errors import Conflict, Unavailable
from reelrank.domain.times import now_ms

WAIT_SECONDS = 30
_POLL_SECONDS = 0.02
_KEEP_OUTCOME_MS = 2000 * WAIT_SECONDS
_IS_PENDING = jobs.c.outcome.is_(None)


class PendingJob(NamedTuple):
    id: int
    kind: str
    arguments: list[str]
    due_ms: int
    failures: int


_JOBS = select(*(jobs.c[name] for name in PendingJob._fields))


class JobQueue:
    """A job stays pending until it has been done, so whatever kills its worker only delays it."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def ask(self, kind: str, *arguments: str) -> int:
        with self._database.transaction() as connection:
            return add_job(connection, kind, *arguments)

    def ask_instead(self, kind: str, *arguments: str) -> None:
        with self._database.transaction() as connection:
            add_job_instead(connection, kind, *arguments)

    def ask_unless_pending(self, kind: str, *arguments: str) -> None:
        with self._database.transaction() as connection:
            hold_lock(connection, "jobs")
            if list(arguments) not in connection.scalars(select(jobs.c.arguments).where(jobs.c.kind == kind)).all():
                add_job(connection, kind, *arguments)

    def wait(self, job_id: int, seconds: float = WAIT_SECONDS) -> Any:
        """Its result. It raises `Unavailable` if the job was put off or takes longer, and the job then goes on."""
        deadline, query = time.monotonic() + seconds, select(jobs.c.outcome, jobs.c.delay).where(jobs.c.id == job_id)
        while True:
            [(outcome, delay)] = self._database.query(query) or [(None, None)]  # see `finish`
            if outcome and "refusal" in outcome:
                raise Conflict(outcome["refusal"])
            if outcome:
                return outcome["result"]
            if delay or time.monotonic() >= deadline:
                raise Unavailable(
                    "worker", f"Job {job_id} is not done yet. {delay or 'It is slow, or no worker runs.'}"
                )
            time.sleep(_POLL_SECONDS)

    def pending(self, *kinds: str) -> list[PendingJob]:
        """Oldest first."""
        query = _JOBS.where(_IS_PENDING, jobs.c.kind.in_(kinds)).order_by(jobs.c.id)
        return [PendingJob(*row) for row in self._database.query(query)]

    def is_pending(self, job_id: int) -> bool:
        return bool(self._database.query(select(jobs.c.id).where(jobs.c.id == job_id, _IS_PENDING)))

    def get(self, job_id: int) -> PendingJob:
        [row] = self._database.query(_JOBS.where(jobs.c.id == job_id))
        return PendingJob(*row)

    def done_here(self, lane: str) -> AbstractContextManager[object]:
        """While it is held, no other process does these jobs."""
        return self._database.lock(f"jobs-{lane}")

    def due(self, *kinds: str) -> list[PendingJob]:
        return [job for job in self.pending(*kinds) if job.due_ms <= now_ms()]

    def put_off(self, job: PendingJob, seconds: float, why: str, *, has_failed: bool) -> None:
        changes = {"due_ms": now_ms() + round(1000 * seconds), "delay": why, "failures": job.failures + has_failed}
        self._database.execute_urgently(update(jobs).where(jobs.c.id == job.id, _IS_PENDING).values(changes))

    def finish(self, job: PendingJob, **outcome: object) -> None:
        """Give a `result` or a `refusal`. The row may be gone: an erasure withdraws those that name its user."""
        row = {"kind": job.kind, "arguments": None, "due_ms": now_ms(), "failures": 0, "delay": None}
        with self._database.transaction() as connection:
            added = upsert(connection, jobs).values(id=job.id, outcome=outcome, **row)
            changes = row | {"outcome": added.excluded.outcome}
            connection.execute(added.on_conflict_do_update(index_elements=["id"], set_=changes))

    def withdraw(self, withdrawn: Iterable[PendingJob]) -> None:
        self._database.execute(delete(jobs).where(jobs.c.id.in_([job.id for job in withdrawn])))

    def delete_old_outcomes(self) -> None:
        self._database.execute(delete(jobs).where(~_IS_PENDING, jobs.c.due_ms < now_ms() - _KEEP_OUTCOME_MS))


def add_job(connection: Connection, kind: str, *arguments: str) -> int:
    # Due from the start of time, so that a host whose clock is behind takes it too.
    return insert_numbered(connection, jobs, {"kind": kind, "arguments": list(arguments), "due_ms": 0, "failures": 0})


def add_job_instead(connection: Connection, kind: str, *arguments: str) -> None:
    """In place of those that are pending. If one of them is under way, this one follows it."""
    connection.execute(delete(jobs).where(jobs.c.kind == kind, _IS_PENDING))
    add_job(connection, kind, *arguments)
