"""From master data to a frame with one packed history a user, and no user ids."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from reelrank.domain.scale import Scale
from reelrank.domain.votes import CODES, WITHDRAWN
from reelrank.features.recommend.fitting.data import Item
from reelrank.features.recommend.history import MAX_HISTORY, WATCHED, History

_PACKED = "user long, size int, items binary, marks binary"


def seen_by_user(spark: SparkSession) -> DataFrame:
    """A row for each user, with the versions that `merge_versions` would give."""
    is_watch, version = sql.col("is_watch"), sql.col("mark")
    return (
        spark.table("winning_events")
        .where(version % CODES != WITHDRAWN)
        .groupBy("user_id", "movie_id")
        .agg(sql.coalesce(sql.max(sql.when(~is_watch, version)), sql.max(version) + WATCHED).alias("mark"))
        .groupBy("user_id")
        .agg(sql.collect_list("movie_id").alias("movie_ids"), sql.collect_list("mark").alias("marks"))
        .select(sql.xxhash64("user_id").alias("user"), "movie_ids", "marks")
    )


def most_seen(seen: DataFrame, movies: DataFrame, limit: int) -> list[Item]:
    counts = seen.select(sql.explode("movie_ids").alias("movie_id")).groupBy("movie_id").count()
    # Ties go by a hash, since ids often follow the year.
    order = sql.desc("count"), sql.xxhash64("movie_id")
    rows = counts.join(movies, "movie_id", "inner").select("movie_id", "count", "year", "genres").orderBy(*order)
    return [Item(*row) for row in rows.limit(limit).collect()]


def packed(seen: DataFrame, items: list[Item]) -> DataFrame:
    return seen.mapInArrow(partial(_pack, [item.movie_id for item in items]), _PACKED)


def unpack(items: bytes, versions: bytes, scale: Scale) -> History:
    return History.from_arrays(np.frombuffer(items, np.int32), np.frombuffer(versions, np.int64), scale)


def _pack(movie_ids: list[str], batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    known = pa.array(movie_ids)
    for batch in batches:
        items = pc.index_in(batch["movie_ids"].flatten(), known).fill_null(-1).to_numpy()
        versions = batch["marks"].flatten().to_numpy()
        ends = np.cumsum(batch["marks"].value_lengths().to_numpy())
        rows = []
        for user, start, end in zip(batch["user"].to_pylist(), [0, *ends], ends, strict=False):
            kept = start + np.flatnonzero(items[start:end] >= 0)
            if len(kept) > MAX_HISTORY:
                kept = kept[np.lexsort((items[kept], -versions[kept]))[:MAX_HISTORY]]
            if len(kept):
                rows.append((user, len(kept), items[kept].tobytes(), versions[kept].tobytes()))
        if rows:
            types = pa.int64(), pa.int32(), pa.binary(), pa.binary()
            columns = list(map(pa.array, zip(*rows, strict=True), types))
            yield pa.record_batch(columns, ["user", "size", "items", "marks"])
