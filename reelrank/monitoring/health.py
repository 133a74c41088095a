"""The one answer to "is anything wrong?". `/healthz`, `status`, the dashboard, the metrics and alerts all give it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import get_args

from reelrank.db.database import Database
from reelrank.db.job_kinds import BATCH
from reelrank.db.job_queue import JobQueue
from reelrank.domain.errors import ReelrankError
from reelrank.eventlog.base import EventLog, EventsLost, Position, distance
from reelrank.monitoring import problems
from reelrank.monitoring.alerts import count_alerts
from reelrank.monitoring.heartbeat import WORKER, Heartbeat
from reelrank.monitoring.problems import Problem, Severity
from reelrank.monitoring.runs import RUNNING, last_runs
from reelrank.monitoring.stream_state import StreamState, oldest_wait_seconds, stream_at_work
from reelrank.serving.schema.generation import Tables
from reelrank.serving.schema.generation_pointer import Generations
from reelrank.serving.store.base import NoSuchTable, Store
from reelrank.system.disk import Disk

PARTS = "store", "log", "database"


@dataclass
class Health:
    disk: Disk
    stream: StreamState = field(default_factory=StreamState)
    down: dict[str, str] = field(default_factory=dict)  # causes, by part. They can name files and hosts
    problems: list[Problem] = field(default_factory=list)  # the worst first
    open_alerts: int | None = None

    @property
    def is_down(self) -> bool:
        """Whether some requests cannot be answered."""
        return bool(self.down) or self.disk.state == "full"

    @contextmanager
    def checking(self, part: str) -> Iterator[None]:
        try:
            yield
        except (ReelrankError, OSError, NoSuchTable) as error:
            self.down[part] = str(error)


class HealthCheck:
    """A part that is down is reported, and the rest is still looked at."""

    def __init__(
        self,
        store: Store,
        log: EventLog,
        database: Database,
        measure_disk: Callable[[], Disk],
        further_checks: Sequence[Callable[[], Iterable[Problem]]],
    ) -> None:
        self._store, self._log, self._database = store, log, database
        self._measure_disk, self._further_checks = measure_disk, further_checks
        self._heartbeat = Heartbeat(database)

    def quick(self) -> Health:
        """The parts, the stream and the disk, from a few reads of one row. Anyone may see its problems."""
        return self._check(is_full=False)

    def full(self) -> Health:
        """Also how long events have waited, the last runs, open alerts, and what the features find."""
        return self._check(is_full=True)

    def _check(self, *, is_full: bool) -> Health:
        health, applied, is_starting = Health(self._measure_disk()), None, False
        on_record: list[Problem] = []
        with health.checking("store"):
            applied = self._read_store(health.stream)
        health.stream.store_is_up = "store" not in health.down
        with health.checking("log"):
            self._read_log(health.stream, applied, with_wait=is_full)
        with health.checking("database"):
            is_starting = self._heartbeat.is_alive()
            if is_full:
                is_starting = is_starting or (not health.stream.is_at_work and self._database.is_locked("stream"))
                on_record = list(self._on_record())
                health.open_alerts = count_alerts(self._database).open
        found = [*problems.of_disk(health.disk), *problems.of_outages(health.down)]
        found += [*problems.of_stream(health.stream, is_starting=is_starting), *on_record]
        health.problems = sorted(found, key=lambda problem: get_args(Severity).index(problem.severity))
        return health

    def _read_store(self, stream: StreamState) -> Position | None:
        """Returns how far the log has been applied."""
        generations = Generations(self._store)
        at_work = stream_at_work(generations)
        stream.is_at_work, stream.has_ever_run = bool(at_work), at_work is not None
        stream.store_is_outdated = generations.needs_rebuild()
        if stream.store_is_outdated or (live := generations.live()) is None:
            return None
        applied = Tables(self._store, live).applied()
        stream.generation, stream.built_ms = live.id, live.built_ms
        return applied

    def _read_log(self, stream: StreamState, applied: Position | None, *, with_wait: bool) -> None:
        log_id, _, end = self._log.extent()
        stream.events = sum(end.values())
        if applied and applied.log_id == log_id:
            stream.lag = distance(applied.offsets, end)
            if with_wait:
                with suppress(EventsLost):  # the stream pauses, and says so
                    stream.staleness_seconds = oldest_wait_seconds(self._log, applied.offsets, end)

    def _on_record(self) -> Iterator[Problem]:
        runs = last_runs(self._database)
        yield from problems.of_last_runs(runs)
        for job in JobQueue(self._database).pending(BATCH)[-1:]:
            is_running = "batch" in runs and runs["batch"].status == RUNNING
            has_worker = Heartbeat(self._database, WORKER).is_alive()
            yield problems.of_batch_request(job.arguments[0], is_running=is_running, has_worker=has_worker)
        for check in self._further_checks:
            yield from check()
