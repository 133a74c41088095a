"""Stages a generation's rows in the store. The executors write them, so none passes through the driver."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from functools import partial
from itertools import chain

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from reelrank.batch.histories import COLUMNS, EventFiles, pack_histories
from reelrank.batch.serving_rows import movie_rows, movies_with_counts, periods, timeline_rows, user_packs
from reelrank.domain.votes import Exclusion
from reelrank.serving.generation import Generation, TableName
from reelrank.serving.history import packed_rows
from reelrank.serving.rows import Rows, new_rows
from reelrank.serving.store import Store
from reelrank.system.memory import collect_garbage_rarely
from reelrank.warehouse.beside import running_beside

_TASKS_A_CORE = 8  # short ones, so that a query does not wait long for a core


def stage_movies(spark: SparkSession, store: Store, generation: Generation) -> None:
    movies = movies_with_counts(spark, generation.scale)
    with running_beside(spark, "timelines", lambda: _write(periods(spark), timeline_rows, store, generation.id)):
        _write(movies, partial(movie_rows, generation=generation), store, generation.id)


def staging_history(
    spark: SparkSession,
    store: Store,
    generation_id: str,
    files: EventFiles,
    exclusions: Sequence[Exclusion],
    aliases: Mapping[str, str],
) -> AbstractContextManager[None]:
    """It needs no Hive table, so it runs beside the block, on the cores that planning and small queries leave idle."""

    def history_rows(batches: Iterable[pa.RecordBatch]) -> Iterator[Rows]:
        for bucket in chain.from_iterable(batch["id"].to_pylist() for batch in batches):
            for events in files.pieces(bucket, COLUMNS):
                yield from map(_packed, pack_histories(events, exclusions, aliases))

    def stage() -> None:
        tasks = min(files.buckets, _TASKS_A_CORE * spark.sparkContext.defaultParallelism)
        _write(spark.range(files.buckets, numPartitions=tasks), history_rows, store, generation_id)

    return running_beside(spark, "history", stage)


def _packed(histories: pa.RecordBatch) -> Rows:
    rows = new_rows()
    for pack in user_packs(histories):
        rows[TableName.HISTORY].update(packed_rows(*pack))
    return rows


def _write(
    frame: DataFrame, to_rows: Callable[[Iterable[pa.RecordBatch]], Iterable[Rows]], store: Store, generation_id: str
) -> None:
    def write_partition(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        collect_garbage_rarely()
        with closing(store):
            for some_rows in to_rows(batches):
                for name, rows in some_rows.items():
                    store.table(generation_id, name).put(rows)
        return iter(())

    frame.mapInArrow(write_partition, "nothing boolean").collect()
