"""Stages a generation's rows in the store. The executors write them, so none passes through the driver."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from reelrank.batch.histories import COLUMNS, EventFiles, pack_histories
from reelrank.batch.serving_rows import movie_rows, movies_with_counts, user_packs
from reelrank.domain.votes import Exclusion
from reelrank.serving.generation import Generation, TableName
from reelrank.serving.history import packed_rows
from reelrank.serving.rows import Rows, new_rows
from reelrank.serving.store import Store

_HISTORY_JOB = "history"
_TASKS_A_CORE = 8  # short ones, so that a query does not wait long for a core


def stage_movies(spark: SparkSession, store: Store, generation: Generation) -> None:
    movies = movies_with_counts(spark, generation.scale)
    _write(movies, lambda batch: [movie_rows(batch, generation)], store, generation.id)


@contextmanager
def staging_history(
    spark: SparkSession,
    store: Store,
    generation_id: str,
    files: EventFiles,
    exclusions: Sequence[Exclusion],
    aliases: Mapping[str, str],
) -> Iterator[None]:
    """It needs no Hive table, so it runs beside the block, on the cores that planning and small queries leave idle."""

    def history_rows(buckets: pa.RecordBatch) -> Iterator[Rows]:
        for bucket in buckets["id"].to_pylist():
            for events in files.pieces(bucket, COLUMNS):
                yield from map(_packed, pack_histories(events, exclusions, aliases))

    def stage() -> None:
        spark.sparkContext.setLocalProperty("spark.scheduler.pool", _HISTORY_JOB)
        spark.sparkContext.addJobTag(_HISTORY_JOB)
        tasks = min(files.buckets, _TASKS_A_CORE * spark.sparkContext.defaultParallelism)
        _write(spark.range(files.buckets, numPartitions=tasks), history_rows, store, generation_id)

    with ThreadPoolExecutor(1) as pool:
        staging = pool.submit(stage)
        try:
            yield
            staging.result()
        finally:
            if not staging.done():
                spark.sparkContext.cancelJobsWithTag(_HISTORY_JOB)


def _packed(histories: pa.RecordBatch) -> Rows:
    rows = new_rows()
    for pack in user_packs(histories):
        rows[TableName.HISTORY].update(packed_rows(*pack))
    return rows


def _write(
    frame: DataFrame, to_rows: Callable[[pa.RecordBatch], Iterable[Rows]], store: Store, generation_id: str
) -> None:
    def write_partition(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        try:
            for batch in batches:
                for some_rows in to_rows(batch):
                    for name, rows in some_rows.items():
                        store.table(generation_id, name).put(rows)
        finally:
            store.close()
        return iter(())

    frame.mapInArrow(write_partition, "nothing boolean").collect()
