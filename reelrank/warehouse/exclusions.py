"""The `exclusions` table, and which events it covers."""

from collections.abc import Sequence
from typing import Literal

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from reelrank import hql
from reelrank.domain.events import EventType
from reelrank.domain.votes import Exclusion
from reelrank.warehouse.schemas import TYPE_CODES
from reelrank.warehouse.storage import Storage


def define_exclusions(spark: SparkSession, storage: Storage, folder: str, exclusions: Sequence[Exclusion]) -> None:
    """Runs no Spark job if there are none."""
    storage.delete_folder(f"{folder}/exclusions")
    spark.sql(hql.definition("exclusions", {"location": f"{storage.uri}/{folder}/exclusions"}))
    if exclusions:
        rows = pa.Table.from_pylist([exclusion._asdict() for exclusion in exclusions])
        spark.createDataFrame(rows).coalesce(1).write.insertInto("exclusions")


def without_excluded(events: DataFrame) -> DataFrame:
    return _joined(events, "left_anti")


def left_out_by_movie(spark: SparkSession) -> list[tuple[str, int]]:
    """How many accounts' ratings of each movie are excluded."""
    ratings = spark.table("events").where(sql.col("type") == TYPE_CODES[EventType.RATING])
    counts = _joined(ratings, "left_semi").groupBy("movie_id").agg(sql.count_distinct("user_id"))
    return [(movie_id, count) for movie_id, count in counts.collect()]


def _joined(events: DataFrame, how: Literal["left_anti", "left_semi"]) -> DataFrame:
    excluded = events.sparkSession.table("exclusions")
    covers = (events.user_id == excluded.user_id) & events.time_ms.between(excluded.start_ms, excluded.end_ms)
    return events.join(sql.broadcast(excluded), covers, how)
