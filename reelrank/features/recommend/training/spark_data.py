"""Sums and factors over all users, which Spark computes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.ml.recommendation import ALS
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from reelrank.domain.scale import Scale
from reelrank.features.recommend.fitting.data import Counter, View
from reelrank.features.recommend.inputs.history import MAX_HISTORY, Array, History
from reelrank.features.recommend.models.classic import preferences

_PACKED = "user long, items binary, versions binary"
_MAX_TASKS = 8  # each sends the driver a whole set of sums
_ENTRIES_PER_TASK = 1_000_000
_BLOCK_CELLS = 1 << 20
_BLOCKS_PER_FETCH = 8
_ALS_ITERATIONS = 10
_ALS_CHECKPOINT_ITERATIONS = 3


@dataclass(frozen=True)
class EveryoneInSpark:
    histories: DataFrame  # packed
    scale: Scale
    entries: int
    scratch_uri: str

    def total(self, counter: Counter, view: View) -> Array:
        sums = counter.zeros()
        blocks = self.histories.coalesce(self._tasks()).mapInArrow(
            partial(_sum, counter, view, self.scale), "start long, cells binary, values binary"
        )
        # After a shuffle the tasks have run side by side, and the driver can fetch their blocks a few at a time.
        fetches = 1 + sums.size * self._tasks() // (_BLOCK_CELLS * _BLOCKS_PER_FETCH)
        for start, cells, values in blocks.repartition(fetches, "start").toLocalIterator():
            block = sums.reshape(-1)[start : start + _BLOCK_CELLS]
            block[np.frombuffer(cells, np.int32)] += np.frombuffer(values, block.dtype)
        return sums

    def factors(self, view: View, rank: int, regularisation: float, alpha: float) -> Array:
        given = self.histories.mapInArrow(partial(_preferences, view, self.scale), "user int, item int, rating float")
        blocks = 1 + self.entries // _ENTRIES_PER_TASK
        als = ALS(rank=rank, regParam=regularisation, alpha=alpha, implicitPrefs=True, maxIter=_ALS_ITERATIONS, seed=0)
        # Without checkpoints the lineage grows with each iteration, until a task overflows the JVM's stack.
        self.histories.sparkSession.sparkContext.setCheckpointDir(self.scratch_uri)
        model = als.setNumBlocks(blocks).setCheckpointInterval(_ALS_CHECKPOINT_ITERATIONS).fit(given)
        factors = np.zeros((view.size, rank), np.float32)
        for item, features in model.itemFactors.collect():
            factors[item] = features
        return factors

    def _tasks(self) -> int:
        cores = self.histories.sparkSession.sparkContext.defaultParallelism
        return min(_MAX_TASKS, cores, 1 + self.entries // _ENTRIES_PER_TASK)


def packed(entries: DataFrame, movie_ids: pa.Array) -> DataFrame:
    """A row for each user. Their items are places in `movie_ids`."""
    lists = sql.collect_list("movie_id").alias("movie_ids"), sql.collect_list("version").alias("versions")
    return entries.groupBy("user").agg(*lists).mapInArrow(partial(_pack, movie_ids), _PACKED)


def _pack(movie_ids: pa.Array, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        items = pc.index_in(batch["movie_ids"].flatten(), movie_ids).fill_null(-1).to_numpy()
        versions = batch["versions"].flatten().to_numpy()
        ends = np.cumsum(batch["versions"].value_lengths().to_numpy())
        rows = []
        for user, start, end in zip(batch["user"].to_pylist(), [0, *ends], ends, strict=False):
            kept = start + np.flatnonzero(items[start:end] >= 0)
            if len(kept) > MAX_HISTORY:
                kept = kept[np.lexsort((items[kept], -versions[kept]))[:MAX_HISTORY]]
            if len(kept):
                rows.append({"user": user, "items": items[kept].tobytes(), "versions": versions[kept].tobytes()})
        if rows:
            yield pa.RecordBatch.from_pylist(rows)


def _histories(batch: pa.RecordBatch, view: View, scale: Scale) -> list[History]:
    items = (np.frombuffer(cell, np.int32) for cell in batch["items"].to_pylist())
    versions = (np.frombuffer(cell, np.int64) for cell in batch["versions"].to_pylist())
    return [view.of(History.from_arrays(*own, scale)) for own in zip(items, versions, strict=True)]


def _sum(counter: Counter, view: View, scale: Scale, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    sums = counter.zeros()
    for batch in batches:
        counter.add(sums, _histories(batch, view, scale))
    for start in range(0, sums.size, _BLOCK_CELLS):
        block = sums.reshape(-1)[start : start + _BLOCK_CELLS]
        cells = np.flatnonzero(block).astype(np.int32)
        yield pa.RecordBatch.from_pylist([{"start": start, "cells": cells.tobytes(), "values": block[cells].tobytes()}])


def _preferences(view: View, scale: Scale, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        histories = _histories(batch, view, scale)
        # MLlib takes 32-bit ids. The few users whose hashes then meet are fitted as one, which no movie notices.
        users = batch["user"].to_numpy().astype(np.int32).repeat([history.size for history in histories])
        items = np.concatenate([history.items for history in histories]).astype(np.int32)
        ratings = np.concatenate([preferences(history) for history in histories]).astype(np.float32)
        yield pa.record_batch([users, items, ratings], ["user", "item", "rating"])
