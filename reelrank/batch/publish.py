"""Stages a generation's rows in the store. The executors write them, so none passes through the driver."""

from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from reelrank.batch.serving_rows import histories, movie_rows, movies_with_counts, user_packs
from reelrank.serving.generation import Generation, TableName, Tables
from reelrank.serving.history import packed_rows
from reelrank.serving.rows import Rows, new_rows
from reelrank.serving.store import Store


def stage_rows(spark: SparkSession, store: Store, generation: Generation) -> None:
    _write(movies_with_counts(spark), lambda batch: movie_rows(batch, generation), store, generation)
    _write(histories(spark), _history_rows, store, generation)


def _history_rows(batch: pa.RecordBatch) -> Rows:
    rows = new_rows()
    for pack in user_packs(batch):
        rows[TableName.HISTORY].update(packed_rows(*pack))
    return rows


def _write(frame: DataFrame, to_rows: Callable[[pa.RecordBatch], Rows], store: Store, generation: Generation) -> None:
    def write_partition(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        tables = Tables(store, generation)
        try:
            for batch in batches:
                for name, rows in to_rows(batch).items():
                    tables[name].put(rows)
        finally:
            store.close()
        return iter(())

    frame.mapInArrow(write_partition, "nothing boolean").collect()
