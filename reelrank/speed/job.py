"""The speed job: a Structured Streaming query that hands each micro-batch to the live writer."""

import logging
import shutil
import threading
import time

from pyspark.errors import StreamingQueryException
from pyspark.sql import DataFrame, SparkSession

from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.eventlog.base import EventsLost, Offsets, Record, distance, furthest
from reelrank.runtime import Runtime
from reelrank.serving.directory import Directory
from reelrank.serving.store import NoSuchTable
from reelrank.serving.writer import NeedsBatch
from reelrank.speed.sources import read_stream
from reelrank.speed.statistics import StreamStatistics
from reelrank.warehouse.spark import summary

logger = logging.getLogger(__name__)

_CHECK_SECONDS = 1
_DRAIN_CHECK_SECONDS = 0.2
_CLEAN_UP_SECONDS = 60
_IDLE = "Waiting for data to arrive"

_STREAMING_CONF = {
    "spark.sql.streaming.pollingDelay": "25ms",
    # The checkpoint is scratch, so it gets the cheapest writes: the default manager forks a shell for each.
    "spark.sql.streaming.checkpointFileManagerClass": (
        "org.apache.spark.sql.execution.streaming.checkpointing.FileSystemBasedCheckpointFileManager"
    ),
}


class SpeedJob:
    """Every query starts from the store's applied offsets with a new checkpoint, so the two can never disagree."""

    def __init__(self, spark: SparkSession, runtime: Runtime) -> None:
        self._spark = spark
        self._settings = runtime.settings
        self._checkpoint = runtime.home.checkpoints / "stream"
        self._log = runtime.log
        self._writer = runtime.writer
        self._directory = Directory(runtime.store)
        self._statistics = StreamStatistics(runtime.database, runtime.alerts)
        self._monitors = [feature.beside_stream(runtime) for feature in runtime.features if feature.beside_stream]
        self._stopping = threading.Event()
        self._failure: Exception | None = None
        self._reported: str | None = None
        self._waiting: tuple[Offsets, Offsets] | None = None
        self._clean_up_due = 0.0

    def drain(self) -> None:
        """Apply all that the log holds now."""
        with self._statistics.recording():
            self._follow(until_drained=True)
            for monitor in self._monitors:
                monitor.look()

    def run(self) -> None:
        """Follow the log until `stop`, and wait out whatever another process or an operator can fix."""
        with self._statistics.recording():
            self._keep_following()

    def stop(self) -> None:
        self._stopping.set()

    def _keep_following(self) -> None:
        while not self._stopping.is_set():
            try:
                self._follow(until_drained=False)
            except (NeedsBatch, EventsLost, Unavailable, NoSuchTable, StreamingQueryException) as error:
                cause = str(error) if isinstance(error, ReelrankError) else summary(error)
                if cause != self._reported:
                    logger.warning("The stream is paused and will keep trying. %s", cause)
                self._reported = cause
                self._stopping.wait(_CHECK_SECONDS)

    def _follow(self, *, until_drained: bool) -> None:
        extent = self._log.extent()
        applied, behind = self._check(extent.log_id, is_idle=False)
        if until_drained and not behind:
            return
        shutil.rmtree(self._checkpoint, ignore_errors=True)
        for key, value in _STREAMING_CONF.items():
            self._spark.conf.set(key, value)
        self._spark.conf.set("spark.sql.streaming.minBatchesToRetain", self._settings.keep_checkpoints)
        self._failure = None
        query = (
            read_stream(self._spark, self._log, furthest(applied, extent.start))
            .writeStream.foreachBatch(lambda batch, _: self._apply(batch, extent.log_id))
            .option("checkpointLocation", f"file://{self._checkpoint}")
            .start()
        )
        logger.info("Following the log, %s events behind", f"{behind:,}")
        pause, stalled = _DRAIN_CHECK_SECONDS if until_drained else _CHECK_SECONDS, 0.0
        try:
            while not self._stopping.wait(pause):
                if error := query.exception():
                    raise self._failure or error
                before = applied
                applied, behind = self._check(extent.log_id, is_idle=query.status["message"] == _IDLE)
                # Counted in pauses, because the time spent waiting for the writer's lock is not Spark's doing.
                stalled = stalled + pause if behind and applied == before else 0
                if stalled >= self._settings.stream_stall_seconds:
                    raise self._statistics.report_stall(behind, stalled)
                self._clean_up_if_due()
                if not until_drained:
                    for monitor in self._monitors:
                        monitor.look_if_due()
                elif not distance(applied, extent.end):
                    return
        finally:
            query.stop()

    def _apply(self, batch: DataFrame, log_id: str) -> None:
        columns = batch.toArrow().select(Record._fields).columns
        records = sorted(map(Record._make, zip(*(column.to_pylist() for column in columns), strict=True)))
        try:
            with self._writer.locked(log_id) as live:
                before = live.progress.tally
                live.apply(records)
        except Exception as error:
            self._failure = error  # Spark would pass on only its text
            raise
        self._reported = None
        self._statistics.add(live.progress.tally - before)

    def _check(self, log_id: str, *, is_idle: bool) -> tuple[Offsets, int]:
        """What an idle log, which fires no micro-batch, would leave unnoticed. Returns the applied offsets and lag."""
        with self._writer.locked(log_id) as live:
            applied = live.progress.offsets
        extent = self._log.extent()
        if extent.log_id != log_id or distance(extent.end, applied):
            raise NeedsBatch("The log has been replaced or cut short. Run `reelrank batch`, which reads it afresh.")
        if lost := distance(applied, extent.start):
            raise EventsLost(lost)
        # Transaction markers take offsets but reach no micro-batch. Offsets that Spark has let lie are those.
        if is_idle and distance(applied, extent.end) and self._waiting == (applied, extent.end):
            with self._writer.locked(log_id) as live:
                live.catch_up(extent.end)
        self._waiting = (applied, extent.end) if is_idle else None
        self._statistics.save_if_due()
        return applied, distance(applied, extent.end)

    def _clean_up_if_due(self) -> None:
        """Listing tables takes HBase's master, which the stream otherwise does without."""
        if time.monotonic() >= self._clean_up_due:
            try:
                self._directory.drop_retired(self._settings.grace_seconds)
            except Unavailable as error:
                logger.warning("Old generations are not being dropped. %s", error)
            self._clean_up_due = time.monotonic() + _CLEAN_UP_SECONDS
