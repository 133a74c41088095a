"""Each log as a streaming DataFrame with the columns of a `Record`."""

from pyspark.sql import DataFrame, SparkSession

from reelrank.eventlog.base import EventLog, Offsets
from reelrank.eventlog.embedded import EmbeddedLog
from reelrank.speed.embedded_source import EmbeddedLogSource

MAX_BATCH_RECORDS = 50_000  # a micro-batch is applied on the driver, so this bounds its memory


def read_stream(spark: SparkSession, log: EventLog, start: Offsets) -> DataFrame:
    if not isinstance(log, EmbeddedLog):
        raise TypeError(f"no streaming source for {log}")
    spark.dataSource.register(EmbeddedLogSource)
    options = {"path": str(log.path), "start": str(start.get(0, 0)), "limit": str(MAX_BATCH_RECORDS)}
    return spark.readStream.format(EmbeddedLogSource.name()).options(**options).load()
