"""From master data to frames of what each user has seen, without user ids."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from reelrank.domain.scale import Scale
from reelrank.domain.votes import CODES, WITHDRAWN
from reelrank.features.recommend.inputs.history import MAX_HISTORY, WATCHED, History

_PACKED = "user long, items binary, versions binary"
_SLICES = 1 << 20


def seen(spark: SparkSession, share: float = 1) -> DataFrame:
    """Of about that share of the users, the versions that `merge_versions` would give."""
    is_watch, version, user = sql.col("is_watch"), sql.col("mark"), sql.xxhash64("user_id")
    return (
        spark.table("winning_events")
        .where((version % CODES != WITHDRAWN) & (sql.pmod(user, _SLICES) < share * _SLICES))
        .groupBy("user_id", "movie_id")
        .agg(sql.coalesce(sql.max(sql.when(~is_watch, version)), sql.max(version) + WATCHED).alias("version"))
        .select(user.alias("user"), "movie_id", "version")
    )


def packed(entries: DataFrame, movie_ids: pa.Array) -> DataFrame:
    """A row for each user. Their items are places in `movie_ids`."""
    lists = sql.collect_list("movie_id").alias("movie_ids"), sql.collect_list("version").alias("versions")
    return entries.groupBy("user").agg(*lists).mapInArrow(partial(_pack, movie_ids), _PACKED)


def unpack(items: bytes, versions: bytes, scale: Scale) -> History:
    return History.from_arrays(np.frombuffer(items, np.int32), np.frombuffer(versions, np.int64), scale)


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
                rows.append((user, items[kept].tobytes(), versions[kept].tobytes()))
        if rows:
            types = pa.int64(), pa.binary(), pa.binary()
            columns = list(map(pa.array, zip(*rows, strict=True), types))
            yield pa.record_batch(columns, ["user", "items", "versions"])
