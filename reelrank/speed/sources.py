"""Each log as a streaming DataFrame of `Record`s without their keys: Spark's source for Kafka, and our own."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.datasource import DataSource, SimpleDataSourceStreamReader
from pyspark.sql.types import StructType

from reelrank.domain.events import MAX_EDIT_BYTES
from reelrank.eventlog.base import EventLog, Offsets
from reelrank.eventlog.embedded import EmbeddedLog
from reelrank.eventlog.kafka_options import KafkaOptions

if TYPE_CHECKING:
    from reelrank.eventlog.kafka import KafkaLog

RECORD_COLUMNS = "partition int, offset bigint, logged_ms bigint, payload binary"

# A larger micro-batch moves each movie's ranking keys less often, but with the embedded store the driver holds it.
MAX_BATCH_RECORDS = 500_000
_MAX_COLLECTED_FROM_KAFKA = 100_000  # fewer, because Spark cannot limit their bytes
ENOUGH_BYTES = 100 << 20  # a micro-batch ends with the chunk of the log that takes it past this

_SCHEMA = pa.schema({"partition": pa.int32(), "offset": pa.int64(), "logged_ms": pa.int64(), "payload": pa.binary()})

_Offset = dict[str, int]


def read_stream(spark: SparkSession, log: EventLog, start: Offsets, *, is_collected: bool = True) -> DataFrame:
    """`start` names every partition."""
    if isinstance(log, EmbeddedLog):
        spark.dataSource.register(EmbeddedLogSource)
        options = {"path": str(log.path), "start": str(start[0]), "limit": str(MAX_BATCH_RECORDS)}
        return spark.readStream.format(EmbeddedLogSource.name()).options(**options).load()
    limit = min(MAX_BATCH_RECORDS, _MAX_COLLECTED_FROM_KAFKA) if is_collected else MAX_BATCH_RECORDS
    return _kafka(spark, cast("KafkaLog", log).options, start, limit)


def _kafka(spark: SparkSession, kafka: KafkaOptions, start: Offsets, limit: int) -> DataFrame:
    client = kafka.for_java() | {"isolation.level": "read_committed", "allow.auto.create.topics": "false"}
    options = {f"kafka.{name}": value for name, value in client.items()} | {
        "subscribe": kafka.topic,
        "startingOffsets": json.dumps({kafka.topic: start}),
        "maxOffsetsPerTrigger": str(limit),
        "failOnDataLoss": "true",
    }
    # One byte over the limit is enough for an oversized record to be rejected as such.
    payload = sql.substring(sql.coalesce("value", sql.lit(b"")), 1, MAX_EDIT_BYTES + 1)
    records = spark.readStream.format("kafka").options(**options).load()
    return records.select(
        "partition", "offset", sql.unix_millis("timestamp").alias("logged_ms"), payload.alias("payload")
    )


class EmbeddedLogSource(DataSource):
    """Options: `path`, `start` (an offset) and `limit` (records in a micro-batch)."""

    @classmethod
    def name(cls) -> str:
        return "reelrank_embedded_log"

    def schema(self) -> str:
        return RECORD_COLUMNS

    def simpleStreamReader(self, schema: StructType) -> SimpleDataSourceStreamReader:  # noqa: N802
        return _Reader(Path(self.options["path"]), int(self.options["start"]), int(self.options["limit"]))


class _Reader(SimpleDataSourceStreamReader):
    """Spark hands what `read` returns straight to the micro-batch, which spares each one a Python worker."""

    def __init__(self, path: Path, start: int, limit: int) -> None:
        self._log = EmbeddedLog(path)
        self._start = start
        self._limit = limit

    def initialOffset(self) -> _Offset:  # noqa: N802
        return {"offset": self._start}

    def read(self, start: _Offset) -> tuple[Iterator[Any], _Offset]:
        first, batches = start["offset"], []
        end = max(first, min(first + self._limit, self._log.extent().end[0]))
        for batch in self._batches(first, end):
            batches.append(batch)
            if sum(taken.nbytes for taken in batches) >= ENOUGH_BYTES:
                end = batch["offset"][-1].as_py() + 1
                break
        return iter(batches), {"offset": end}

    def readBetweenOffsets(self, start: _Offset, end: _Offset) -> Iterator[Any]:  # noqa: N802
        return iter(list(self._batches(start["offset"], end["offset"])))

    def _batches(self, first: int, end: int) -> Iterator[pa.RecordBatch]:
        chunks = self._log.read({0: first}, {0: end})
        return (pa.record_batch(list(zip(*chunk, strict=True))[:-1], schema=_SCHEMA) for chunk in chunks if chunk)
