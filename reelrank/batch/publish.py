"""Stages a generation's rows in the store. The executors write them, so none passes through the driver."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame

from reelrank.batch.serving_rows import histories, history_rows, movie_rows, movies, timeline_rows, vote_count_parts
from reelrank.serving.schema.movie_rows import Rows
from reelrank.serving.store.base import Store
from reelrank.system.memory import collect_garbage_rarely
from reelrank.warehouse.spark.tables import HiveTables


class Publisher(NamedTuple):
    tables: HiveTables
    store: Store
    generation_id: str

    def stage_votes(self) -> None:
        """The users' histories, and the movies' votes by month and day."""
        spark, storage = self.tables.spark, self.tables.storage
        self._stage(histories(spark), lambda batch: [history_rows(batch)])
        parts = vote_count_parts(storage, self.tables.folders["vote_counts"])
        numbers = spark.range(len(parts), numPartitions=min(len(parts), 4 * spark.sparkContext.defaultParallelism))
        self._stage(numbers, lambda batch: (timeline_rows(storage, parts[one]) for one in batch["id"].to_pylist()))

    def stage_movies(self, levels: int) -> None:
        """Their fields, counts, index rows and ranking keys."""
        self._stage(movies(self.tables.spark), lambda batch: [movie_rows(batch, levels)])

    def _stage(self, frame: DataFrame, encode: Callable[[pa.RecordBatch], Iterable[Rows]]) -> None:
        _, store, generation_id = self  # what the executors get

        def put(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            collect_garbage_rarely()
            with closing(store):
                for part in (part for batch in batches for part in encode(batch)):
                    for name, rows in part.items():
                        store.table(generation_id, name).put(rows)
            return iter(())

        frame.mapInArrow(put, "nothing boolean").collect()
