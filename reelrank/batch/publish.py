"""Stages a generation's rows in the store. The executors write them, so none passes through the driver."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from reelrank.batch.packing import COLUMNS, pack_histories
from reelrank.batch.serving_rows import movie_rows, movies_with_counts, user_packs
from reelrank.domain.exclusions import Exclusion
from reelrank.serving.generation import Generation, TableName, Tables
from reelrank.serving.history import packed_rows
from reelrank.serving.rows import Rows, new_rows
from reelrank.serving.store import Store
from reelrank.warehouse.event_files import EventFiles


def stage_movies(spark: SparkSession, store: Store, generation: Generation) -> None:
    _write(movies_with_counts(spark), lambda batch: [movie_rows(batch, generation)], store, generation)


def stage_history(
    spark: SparkSession, store: Store, generation: Generation, files: EventFiles, exclusions: Sequence[Exclusion]
) -> None:
    def history_rows(buckets: pa.RecordBatch) -> Iterator[Rows]:
        for bucket in buckets["id"].to_pylist():
            for events in files.pieces(bucket, COLUMNS):
                yield from map(_packed, pack_histories(events, exclusions))

    tasks = min(files.buckets, 2 * spark.sparkContext.defaultParallelism)
    _write(spark.range(files.buckets, numPartitions=tasks), history_rows, store, generation)


def _packed(histories: pa.RecordBatch) -> Rows:
    rows = new_rows()
    for pack in user_packs(histories):
        rows[TableName.HISTORY].update(packed_rows(*pack))
    return rows


def _write(
    frame: DataFrame, to_rows: Callable[[pa.RecordBatch], Iterable[Rows]], store: Store, generation: Generation
) -> None:
    def write_partition(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        tables = Tables(store, generation)
        try:
            for batch in batches:
                for some_rows in to_rows(batch):
                    for name, rows in some_rows.items():
                        tables[name].put(rows)
        finally:
            store.close()
        return iter(())

    frame.mapInArrow(write_partition, "nothing boolean").collect()
