"""Stages a generation's rows in the store. The executors write them, so that few pass through the driver."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame

from reelrank.batch import serving_rows
from reelrank.batch.segments import numbered_segments
from reelrank.domain.standing import Segmenting
from reelrank.serving.schema.movie_rows import Rows
from reelrank.serving.store.base import Store
from reelrank.serving.write.sharding import Sharding
from reelrank.system.processes import collect_garbage_rarely
from reelrank.warehouse.spark.tables import HiveTables


class Publisher(NamedTuple):
    tables: HiveTables
    store: Store
    generation_id: str
    levels: int  # how many ratings the scale has

    def stage_histories(self) -> None:
        self._stage(serving_rows.histories(self.tables.spark), lambda batch: [serving_rows.history_rows(batch)])

    def stage_counts(self) -> None:
        """The movies' votes by month, by day and by segment."""
        spark, storage, levels = self.tables.spark, self.tables.storage, self.levels
        parts = serving_rows.vote_count_parts(storage, self.tables.folders["vote_counts"])
        numbers = spark.range(len(parts), numPartitions=min(len(parts), 4 * spark.sparkContext.defaultParallelism))
        encode = partial(serving_rows.count_rows, storage, segments=numbered_segments(self.tables), levels=levels)
        self._stage(numbers, lambda batch: (encode(parts[one]) for one in batch["id"].to_pylist()))

    def stage_movies(self) -> None:
        """Their fields, counts, index rows and ranking keys."""
        levels = self.levels
        self._stage(serving_rows.movies(self.tables.spark), lambda batch: [serving_rows.movie_rows(batch, levels)])

    def stage_standings(self, sharding: Sharding, segmenting: Segmenting) -> None:
        """The users' bans, profiles and excluded ratings, and the movies' votes that are left out."""
        spark, parameters = self.tables.spark, self.tables.parameters
        if (standings := serving_rows.standings(spark, parameters)) is not None:
            self._stage(standings, lambda batch: [serving_rows.shards_standing_rows(batch, sharding, segmenting)])
        if parameters["has_bans"] or parameters["has_exclusions"]:
            _put(self.store, self.generation_id, serving_rows.left_out_rows(spark, self.levels))

    def _stage(self, frame: DataFrame, encode: Callable[[pa.RecordBatch], Iterable[Rows]]) -> None:
        store, generation_id = self.store, self.generation_id  # what the executors get

        def put(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            collect_garbage_rarely()
            with closing(store):
                for part in (part for batch in batches for part in encode(batch)):
                    _put(store, generation_id, part)
            return iter(())

        frame.mapInArrow(put, "nothing boolean").collect()


def _put(store: Store, generation_id: str, part: Rows) -> None:
    for name, rows in part.items():
        store.table(generation_id, name).put(rows)
