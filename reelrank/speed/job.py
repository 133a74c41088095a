"""The speed job: a Structured Streaming query that hands each micro-batch to the live writer, or stands by."""

import gc
import logging
import os
import secrets
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import cast

import psutil
from pyspark.errors import StreamingQueryException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.streaming.query import StreamingQuery

from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.domain.wording import counted
from reelrank.eventlog.base import EventsLost, Extent, Offsets, distance, furthest
from reelrank.runtime import Runtime
from reelrank.serving.schema.generation import Progress
from reelrank.serving.schema.generation_pointer import Generations
from reelrank.serving.store.base import NoSuchTable
from reelrank.serving.write.shard import NeedsBatch
from reelrank.speed import micro_batch
from reelrank.speed.lease import LEASE_SECONDS, Lease
from reelrank.speed.sources import read_stream
from reelrank.speed.statistics import StreamStatistics
from reelrank.system.processes import collect_garbage_rarely
from reelrank.system.threads import repeating, wait_for
from reelrank.warehouse.spark.session import summary

logger = logging.getLogger(__name__)

_CHECK_SECONDS = 1
_DRAIN_CHECK_SECONDS = 0.2
_CLEAN_UP_SECONDS = 60
_IDLE = "Waiting for data to arrive"

_BUSY_PERCENT = 80  # of all the host's cores
_LONGEST_REST_SECONDS = 0.5

_STREAMING_CONF = {
    "spark.sql.streaming.pollingDelay": "100ms",  # only while the log is idle, when each look is a waste
    # The checkpoint is scratch, so it gets the cheapest writes: Hadoop forks for each file, and for its checksum too.
    "fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    "fs.file.impl.disable.cache": "true",
    "spark.sql.streaming.checkpointFileManagerClass": (
        "org.apache.spark.sql.execution.streaming.checkpointing.FileSystemBasedCheckpointFileManager"
    ),
}


class SpeedJob:
    """Every query starts from the store's applied offsets with a new checkpoint, so the two can never disagree."""

    def __init__(self, spark: SparkSession, runtime: Runtime) -> None:
        self._spark = spark.newSession()  # for settings of its own
        self._settings = runtime.settings
        self._checkpoints = runtime.home.checkpoints
        self._log, self._writer, self._is_remote = runtime.log, runtime.writer, runtime.store.is_remote
        self._writer.erased_users()  # now, since a standby may have to take over while the database is away
        self._generations = Generations(runtime.store)
        self._lease = Lease(self._generations)
        self._statistics = StreamStatistics(runtime.database, runtime.alerts)
        self._monitors = [feature.beside_stream(runtime) for feature in runtime.features if feature.beside_stream]
        self._clean_up_due = 0.0
        self._stopping = threading.Event()
        self._failure: Exception | None = None
        self._reported: str | None = None
        self._waiting: tuple[Offsets, Offsets] | None = None
        self._position: Offsets = {}  # where the query's next micro-batch begins
        self._is_warm = False

    def drain(self) -> None:
        """Apply all that the log holds now, or see another stream do so."""
        with self._at_work():
            extent = self._log.extent()
            while distance(self._check(extent.log_id)[0].offsets, extent.end) and not self._stopping.is_set():
                self._take_turn(extent, until_drained=True)
        for monitor in self._monitors:
            monitor.look()

    def run(self) -> None:
        """Follow the log until `stop`, and wait out whatever another process or an operator can fix."""
        with self._at_work():
            while not self._stopping.is_set():
                try:
                    self._take_turn(self._log.extent(), until_drained=False)
                except (NeedsBatch, EventsLost, Unavailable, NoSuchTable, StreamingQueryException) as error:
                    cause = str(error) if isinstance(error, ReelrankError) else summary(error)
                    self._report(f"The stream is paused and will keep trying. {cause}", logging.WARNING)
                    self._stopping.wait(_CHECK_SECONDS)

    def stop(self) -> None:
        self._stopping.set()

    @contextmanager
    def _at_work(self) -> Iterator[None]:
        collect_garbage_rarely()
        for key, value in _STREAMING_CONF.items():
            self._spark.conf.set(key, value)
        self._spark.conf.set("spark.sql.streaming.minBatchesToRetain", self._settings.keep_checkpoints)
        with self._statistics, repeating("chores", _CHECK_SECONDS, self._do_chores):
            try:
                yield
            finally:
                with suppress(Unavailable):
                    self._lease.release()

    def _do_chores(self) -> None:
        """What the working stream does besides applying votes. A thread does it, so a frozen database delays none."""
        chores = self._statistics.save_if_due, self._clean_up_if_due, *(each.look_if_due for each in self._monitors)
        for chore in chores if self._lease.is_held else ():
            try:
                chore()
            except Exception as error:  # the votes go on, and the next round tries again
                logger.warning("A chore of the stream failed. %s", error, exc_info=not isinstance(error, ReelrankError))

    def _clean_up_if_due(self) -> None:
        """Listing tables takes HBase's master, which the stream otherwise does without."""
        if time.monotonic() >= self._clean_up_due:
            self._clean_up_due = time.monotonic() + _CLEAN_UP_SECONDS
            gc.collect()  # py4j's proxies form cycles, and each keeps a micro-batch's plans alive in the JVM
            self._generations.drop_retired(self._settings.grace_seconds)

    def _take_turn(self, extent: Extent, *, until_drained: bool) -> None:
        """The lease comes after the check, so a stream that cannot work leaves it to one that can."""
        (progress, _), was_leading = self._check(extent.log_id), self._lease.is_held
        if self._lease.renew():
            if not was_leading:
                self._statistics.begin_spell()
            self._follow(extent, progress, until_drained=until_drained)
            return
        if not (self._is_warm or until_drained):
            self._warm_up(extent)
        self._report("Standing by, since another stream is at work", logging.INFO)
        self._stopping.wait(_CHECK_SECONDS)

    def _follow(self, extent: Extent, progress: Progress, *, until_drained: bool) -> None:
        self._failure, self._position = None, furthest(progress.offsets, extent.start)
        with self._query(self._position, lambda batch: self._apply(batch, extent.log_id)) as query:
            logger.info("Following the log, %s behind", counted(distance(progress.offsets, extent.end), "event"))
            pause, stalled = _DRAIN_CHECK_SECONDS if until_drained else _CHECK_SECONDS, 0.0
            while not self._stopping.wait(pause) and self._lease.renew():
                if error := query.exception():
                    raise self._failure or error
                before, (progress, end) = progress, self._check(extent.log_id)
                self._skip_markers(extent.log_id, progress.offsets, end, is_idle=query.status["message"] == _IDLE)
                # Counted in pauses, because the time spent waiting for the store is not Spark's doing.
                stalled = stalled + pause if (behind := distance(progress.offsets, end)) and progress == before else 0
                if stalled >= self._settings.stream_stall_seconds:
                    raise self._statistics.report_stall(behind, stalled)
                if until_drained and not distance(progress.offsets, extent.end):
                    return

    def _warm_up(self, extent: Extent) -> None:
        """A JVM's first query takes many seconds, which a standby can spend before it is needed."""
        start = furthest(extent.start, {partition: end - 1 for partition, end in extent.end.items()})
        with self._query(start, lambda batch: batch.limit(1).toArrow()) as query:
            wait_for(lambda: bool(query.lastProgress or query.status["message"] == _IDLE), LEASE_SECONDS * 2)

    @contextmanager
    def _query(self, start: Offsets, apply: Callable[[DataFrame], object]) -> Iterator[StreamingQuery]:
        with _new_checkpoint(self._checkpoints) as checkpoint:
            query = (
                read_stream(self._spark, self._log, start, is_collected=not self._is_remote)
                .writeStream.foreachBatch(lambda batch, _: cast(None, apply(batch)))
                .option("checkpointLocation", f"file://{checkpoint}")
                .start()
            )
            self._is_warm = True
            try:
                yield query
            finally:
                query.stop()

    def _apply(self, batch: DataFrame, log_id: str) -> None:
        try:
            most = self._settings.stream_driver_events
            write = micro_batch.on_driver_if_small(batch, most) if self._is_remote else micro_batch.on_driver(batch)
            written = self._writer.apply(log_id, self._position, write)
        except (ReelrankError, NoSuchTable) as error:
            self._failure = error  # Spark would pass on only its text
            raise
        self._position = furthest(self._position, written.end)
        self._reported = None
        self._statistics.add(written.tally)
        # On a busy host the web workers need the cores, and a larger micro-batch costs less for each vote.
        wait_for(lambda: psutil.cpu_percent() < _BUSY_PERCENT, _LONGEST_REST_SECONDS)

    def _check(self, log_id: str) -> tuple[Progress, Offsets]:
        """What an idle log, which fires no micro-batch, would leave unnoticed. Also gives the log's end."""
        progress = self._writer.live(log_id).progress()
        extent = self._log.extent()
        if extent.log_id != log_id or distance(extent.end, progress.offsets):
            raise NeedsBatch("The log has been replaced or cut short. Run `reelrank batch`, which reads it afresh.")
        if lost := distance(progress.offsets, extent.start):
            raise EventsLost(lost)
        return progress, extent.end

    def _skip_markers(self, log_id: str, applied: Offsets, end: Offsets, *, is_idle: bool) -> None:
        """Transaction markers take offsets but reach no micro-batch. Offsets that Spark has let lie are those."""
        if is_idle and distance(applied, end) and self._waiting == (applied, end):
            self._writer.catch_up(log_id, end)
        self._waiting = (applied, end) if is_idle else None

    def _report(self, state: str, level: int) -> None:
        if state != self._reported:
            logger.log(level, "%s", state)
        self._reported = state


@contextmanager
def _new_checkpoint(folder: Path) -> Iterator[Path]:
    """Each process has its own. Those of streams that were killed go now."""
    for old in folder.glob("*"):
        if not (old.name.isdecimal() and psutil.pid_exists(int(old.name))):
            shutil.rmtree(old, ignore_errors=True)
    checkpoint = folder / str(os.getpid()) / secrets.token_hex(4)
    try:
        yield checkpoint
    finally:
        shutil.rmtree(checkpoint, ignore_errors=True)
