"""A Spark streaming source over the embedded log."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark.sql.datasource import DataSource, SimpleDataSourceStreamReader
from pyspark.sql.types import StructType

from reelrank.eventlog.embedded import EmbeddedLog

ENOUGH_BYTES = 100 << 20  # a micro-batch ends with the chunk of the log that takes it past this

_SCHEMA = pa.schema({"partition": pa.int32(), "offset": pa.int64(), "logged_ms": pa.int64(), "payload": pa.binary()})

_Offset = dict[str, int]


class EmbeddedLogSource(DataSource):
    """Options: `path`, `start` (an offset) and `limit` (records in a micro-batch)."""

    @classmethod
    def name(cls) -> str:
        return "reelrank_embedded_log"

    def schema(self) -> str:
        return "partition int, offset bigint, logged_ms bigint, payload binary"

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
        return (pa.record_batch(list(zip(*chunk, strict=True)), schema=_SCHEMA) for chunk in chunks if chunk)
