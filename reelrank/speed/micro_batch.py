"""One micro-batch into the shards of a generation: on the executors, or on the driver where that is quicker."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial, reduce

import msgspec
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from reelrank.domain.erasure import ErasedUsers
from reelrank.domain.tally import Tally
from reelrank.eventlog.base import Offsets, Record, end_of, furthest
from reelrank.serving.schema.generation import Tables
from reelrank.serving.write.shard import Shard
from reelrank.serving.write.sharding import Sharding
from reelrank.serving.write.writer import Write, Written, write_here
from reelrank.speed.sources import RECORD_COLUMNS
from reelrank.system.processes import collect_garbage_rarely

STEP_RECORDS = 150_000
_STEP_BYTES = 32 << 20


def on_driver(batch: DataFrame) -> Write:
    return partial(write_here, sorted(_records(batch.toArrow())))


def on_driver_if_small(batch: DataFrame, most_records: int) -> Write:
    """One task fetches enough of it to tell, which costs less than asking the log how much is waiting."""
    if len(first := batch.coalesce(1).limit(most_records + 1).toArrow()) > most_records:
        return partial(_write_in_tasks, batch)
    return partial(write_here, sorted(_records(first)))


def _write_in_tasks(batch: DataFrame, tables: Tables, applied: Offsets, erased: ErasedUsers) -> Written:
    """A task for each shard. The driver gets back one row from each."""
    sharding = Sharding.of(tables)
    outcomes = (
        batch.mapInArrow(partial(_with_shards, sharding), f"{RECORD_COLUMNS}, shard int")
        .repartitionById(sharding.shards, sql.col("shard"))
        .sortWithinPartitions("partition", "offset")
        .mapInArrow(partial(_write_shard, tables, applied, erased), "written binary")
        .collect()
    )
    written = [msgspec.msgpack.decode(row.written, type=Written) for row in outcomes]
    return Written(sum((one.tally for one in written), Tally()), reduce(furthest, (one.end for one in written), {}))


def _with_shards(sharding: Sharding, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        shards = pa.array(
            [list(sharding.of_payload(one)) for one in batch["payload"].to_pylist()], pa.list_(pa.int32())
        )
        yield batch.take(shards.value_parent_indices()).append_column("shard", shards.flatten())


def _write_shard(
    tables: Tables, applied: Offsets, erased: ErasedUsers, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    collect_garbage_rarely()
    tally, end = Tally(), Offsets()
    with closing(tables.store):
        for rows in _in_steps(batches):
            records = _records(rows)
            tally += Shard(tables, rows["shard"][0].as_py()).take(records, applied, erased)
            end |= end_of(records)
    yield pa.record_batch({"written": [msgspec.msgpack.encode(Written(tally, end))]})


def _in_steps(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """A larger step moves each movie's ranking keys less often, but it must fit in the task's memory."""
    held: list[pa.RecordBatch] = []
    for batch in filter(len, batches):
        held.append(batch)
        if sum(map(len, held)) >= STEP_RECORDS or sum(each.nbytes for each in held) >= _STEP_BYTES:
            yield pa.Table.from_batches(held)
            held = []
    if held:
        yield pa.Table.from_batches(held)


def _records(rows: pa.Table) -> list[Record]:
    columns = rows.select(["partition", "offset", "logged_ms", "payload"]).columns
    return list(map(Record, *(column.to_pylist() for column in columns)))
