"""The worker: it does the jobs of the table and the chores that recur, so that web workers only answer requests."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial

from reelrank.db.job_kinds import BATCH
from reelrank.db.job_queue import JobQueue, PendingJob
from reelrank.domain.errors import Conflict, Unavailable, is_bug
from reelrank.feature import Feature, Job, Tick
from reelrank.monitoring.heartbeat import WORKER, Heartbeat
from reelrank.monitoring.runs import failure_reason
from reelrank.ops.supervision import KeptRunning, surviving
from reelrank.runtime import Runtime
from reelrank.serving.schema.generation import LAYOUT
from reelrank.serving.schema.generation_pointer import Generations
from reelrank.serving.store.base import Store
from reelrank.system.files import Busy
from reelrank.system.java import has_java
from reelrank.system.threads import repeating

logger = logging.getLogger(__name__)

REBUILD = "rebuild"  # the kind of job, for a store that an earlier release filled, or other settings

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 5, 300
FAILURES_BEFORE_ALERT = 3
_POLL_SECONDS = 0.1
_BUSY_SECONDS = 1
_TROUBLE_SECONDS = 5
_STOP_SECONDS = 5
_SPARK_LANE = "spark"


def all_jobs(features: Sequence[Feature]) -> dict[str, Job]:
    core = {BATCH: Job(_batch, runs_spark=True), REBUILD: Job(_rebuild, runs_spark=True)}
    return core | {kind: job for feature in features for kind, job in feature.jobs.items()}


def _batch(runtime: Runtime, _reason: str = "") -> list[str]:
    if runtime.database.is_locked("batch"):
        raise Busy("Another batch, an audit or a query is running.")  # a batch may make this one needless
    return ["batch"]


def _rebuild(runtime: Runtime) -> list[str] | None:
    store, segments = runtime.store, runtime.settings.segments
    return _batch(runtime) if _is_of_earlier_layout(store) or _has_other_segments(store, segments) else None


def _is_of_earlier_layout(store: Store) -> bool:
    """A later one is left alone: while hosts are upgraded one by one, each release would undo the other's batch."""
    live = Generations(store).outline()
    return live is not None and live.layout < LAYOUT


def _has_other_segments(store: Store, segments: Sequence[str]) -> bool:
    live = Generations(store).readable()
    return live is not None and live.asked_segments != set(segments)


class RebuildWatch:
    """It compares the segments only once, or two hosts whose settings differ would undo each other's batch."""

    def __init__(self, store: Store, queue: JobQueue, segments: Sequence[str]) -> None:
        self._store, self._queue, self._segments = store, queue, segments
        self._has_compared = False

    def tick(self) -> None:
        with suppress(Unavailable):  # a problem of its own
            if _is_of_earlier_layout(self._store):
                self._queue.ask_unless_pending(REBUILD)
            elif not self._has_compared:
                if _has_other_segments(self._store, self._segments):
                    logger.info("The setting `segments` has changed, and counts once a batch has run.")
                    self._queue.ask_unless_pending(REBUILD)
                self._has_compared = True


class Worker:
    """Jobs run in lanes, a thread each: one for every kind of quick job, and one for all that start Spark.

    A lane is one worker's at a time, by a lock that ends with its process. Should two ever do the same job, no harm is
    done, since any can be repeated.
    """

    def __init__(self, runtime: Runtime, jobs: Mapping[str, Job]) -> None:
        self._runtime, self._jobs = runtime, jobs
        self._queue, self._children = JobQueue(runtime.database), runtime.supervisor()
        self._lanes = {kind: _SPARK_LANE if job.runs_spark else kind for kind, job in jobs.items()}
        self._threads: dict[str, threading.Thread] = {}
        self._stopping = threading.Event()
        _ = runtime.master, runtime.queries, runtime.log  # now, so that no two threads open the same part
        self.repeat("Jobs are waiting", _POLL_SECONDS, self._start_lanes)

    def repeat(self, if_failing: str, seconds: float, tick: Tick) -> None:
        def loop() -> None:
            while not self._stopping.is_set():
                self._surviving(if_failing, tick)
                self._stopping.wait(seconds - time.time() % seconds)

        self._start(if_failing, loop)

    def close(self) -> None:
        """A job that is cut short stays pending."""
        self._stopping.set()
        self._children.stop()
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in list(self._threads.values()):
            thread.join(max(0, deadline - time.monotonic()))

    def _start_lanes(self) -> None:
        for lane in {self._lanes[job.kind] for job in self._queue.due(*self._jobs)}:
            if lane not in self._threads or not self._threads[lane].is_alive():
                self._start(lane, partial(self._surviving, "Jobs are waiting", partial(self._work_off, lane)))

    def _work_off(self, lane: str) -> None:
        kinds = [kind for kind, own in self._lanes.items() if own == lane]
        with self._queue.done_here(lane):
            while (due := self._queue.due(*kinds)) and not self._stopping.is_set():
                self._attempt(due[0])

    def _attempt(self, job: PendingJob) -> None:
        work, runs_spark = self._jobs[job.kind]
        try:
            self._runtime.join_site()
            result = work(self._runtime, *job.arguments)
            if runs_spark and result:
                logger.info("Job %d (%s): starting `reelrank %s`", job.id, job.kind, " ".join(result))
                self._children.run(*result)
        except Conflict as refusal:
            self._queue.finish(job, refusal=str(refusal))
        except Busy as why:
            self._queue.put_off(job, _BUSY_SECONDS, str(why), has_failed=False)
        except Exception as error:
            if not self._stopping.is_set():
                self._report_failure(job, error)
        else:
            self._queue.finish(job, result=result)

    def _report_failure(self, job: PendingJob, error: Exception) -> None:
        reason, pause = failure_reason(error), min(FIRST_PAUSE_SECONDS * 2**job.failures, LONGEST_PAUSE_SECONDS)
        message = "Job %d (%s) failed, and is tried again in %d s. %s"
        logger.warning(message, job.id, job.kind, pause, reason, exc_info=is_bug(error))
        self._queue.put_off(job, pause, reason, has_failed=True)
        if job.failures + 1 == FAILURES_BEFORE_ALERT:
            message = f"Job {job.id} ({job.kind}) keeps failing, and the worker keeps trying it. {reason}"
            self._runtime.alerts.raise_once(f"job {job.id}", "job_failed", message, job=job.kind)

    def _surviving(self, if_failing: str, work: Tick) -> None:
        try:
            work()
        except Exception as error:  # whatever it is, the next round may work
            logger.warning("%s. %s", if_failing, error, exc_info=is_bug(error))
            self._stopping.wait(_TROUBLE_SECONDS)

    def _start(self, name: str, target: Callable[[], None]) -> None:
        thread = threading.Thread(target=target, name=name, daemon=True)
        thread.start()
        self._threads[name] = thread


def run_worker(runtime: Runtime) -> None:
    """Until a signal ends the process. A home has one at work, and another stands by."""
    jobs, can_run_spark = all_jobs(runtime.features), has_java()  # a host without it leaves Spark's jobs to others
    with runtime.home.lock("worker"), ExitStack() as stack:
        worker = Worker(runtime, {kind: job for kind, job in jobs.items() if can_run_spark or not job.runs_spark})
        if can_run_spark:
            heartbeat = stack.enter_context(closing(Heartbeat(runtime.database, WORKER)))
            worker.repeat("The worker cannot say that it runs", 1, heartbeat.tick)
        stack.callback(worker.close)
        queue = JobQueue(runtime.database)
        worker.repeat(
            "The store's layout is not known", 5, RebuildWatch(runtime.store, queue, runtime.settings.segments).tick
        )
        worker.repeat("Old jobs are not being deleted", 60, queue.delete_old_outcomes)
        for chore in (chore for feature in runtime.features for chore in feature.chores):
            worker.repeat(chore.if_failing, chore.seconds, chore.prepare(runtime))
        threading.Event().wait()


def await_rebuild(runtime: Runtime, *, keep_trying: bool) -> None:
    """For a stream, which may have no worker anywhere: returns once the store is not of an earlier release."""
    if not _is_of_earlier_layout(runtime.store):
        return
    logger.info("The store is of an earlier release. The stream starts once a batch has rebuilt it.")
    if not keep_trying:
        with JobQueue(runtime.database).done_here(_SPARK_LANE):
            if _is_of_earlier_layout(runtime.store):
                runtime.run_command("batch")
        return
    (queue := JobQueue(runtime.database)).ask_unless_pending(REBUILD)
    with closing(Worker(runtime, {REBUILD: Job(_rebuild, runs_spark=True)})):
        while _is_of_earlier_layout(runtime.store) or queue.due(REBUILD):  # a batch goes on after it has published
            time.sleep(_BUSY_SECONDS)


@contextmanager
def supervised_worker(runtime: Runtime) -> Iterator[None]:
    """Keeps `reelrank worker` running beside the web server."""
    ticking = threading.Lock()
    # A web worker that was forked in the middle of a tick would inherit its pipes and file locks.
    os.register_at_fork(before=ticking.acquire, after_in_parent=ticking.release, after_in_child=ticking.release)

    def keep() -> None:
        with ticking:
            tick()

    with runtime.supervisor() as children:
        tick = surviving(KeptRunning(children, "worker", runtime.alerts).tick)
        with repeating("worker", 0.2, keep):
            yield
