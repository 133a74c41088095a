"""Each log as a streaming DataFrame with the columns of a `Record`."""

import json
from typing import TYPE_CHECKING, cast

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from reelrank.domain.events import MAX_EVENT_BYTES
from reelrank.eventlog.base import EventLog, Offsets
from reelrank.eventlog.embedded import EmbeddedLog
from reelrank.eventlog.kafka_options import KafkaOptions
from reelrank.speed.embedded_source import EmbeddedLogSource

if TYPE_CHECKING:
    from reelrank.eventlog.kafka import KafkaLog

# A larger micro-batch moves each movie's ranking keys less often, but it must fit in the driver's memory.
MAX_BATCH_RECORDS = 500_000
_MAX_KAFKA_RECORDS = 100_000  # fewer, because Spark cannot limit their bytes


def read_stream(spark: SparkSession, log: EventLog, start: Offsets) -> DataFrame:
    """`start` names every partition."""
    if isinstance(log, EmbeddedLog):
        return _embedded(spark, log, start)
    return _kafka(spark, cast("KafkaLog", log).options, start)


def _embedded(spark: SparkSession, log: EmbeddedLog, start: Offsets) -> DataFrame:
    spark.dataSource.register(EmbeddedLogSource)
    options = {"path": str(log.path), "start": str(start[0]), "limit": str(MAX_BATCH_RECORDS)}
    return spark.readStream.format(EmbeddedLogSource.name()).options(**options).load()


def _kafka(spark: SparkSession, kafka: KafkaOptions, start: Offsets) -> DataFrame:
    client = kafka.for_java() | {"isolation.level": "read_committed", "allow.auto.create.topics": "false"}
    options = {f"kafka.{name}": value for name, value in client.items()} | {
        "subscribe": kafka.topic,
        "startingOffsets": json.dumps({kafka.topic: start}),
        "maxOffsetsPerTrigger": str(min(MAX_BATCH_RECORDS, _MAX_KAFKA_RECORDS)),
        "failOnDataLoss": "true",
    }
    # One byte over the limit is enough for an oversized record to be rejected as such.
    payload = sql.substring(sql.coalesce("value", sql.lit(b"")), 1, MAX_EVENT_BYTES + 1)
    records = spark.readStream.format("kafka").options(**options).load()
    return records.select(
        "partition", "offset", sql.unix_millis("timestamp").alias("logged_ms"), payload.alias("payload")
    )
