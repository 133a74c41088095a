"""What the hit rate and the analysis of experiments share: impressions beside the watches that followed them."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from reelrank.batch.archive import archive_log
from reelrank.domain.events import TYPE_CODES, EventType
from reelrank.eventlog.base import EventLog
from reelrank.warehouse.master.manifest import Manifest
from reelrank.warehouse.master.master_data import MasterData
from reelrank.warehouse.spark.tables import define_master_tables, use_without_tables

JOB = "hits"


@contextmanager
def with_watches_archived(master: MasterData, log: EventLog) -> Iterator[Manifest]:
    """Holds the job's lock, and gives master data with every watch that has been logged."""
    with master.database.lock(JOB, waiting="Waiting for another hit rate or analysis to finish"), master.reader_lock():
        archive_log(master, log)
        yield master.manifest()


def narrowed(manifest: Manifest, start_ms: int, end_ms: int) -> Manifest:
    """Only the loads that may hold a watch in that time."""
    # Compacted loads share a segment, whose files are all listed under one of them.
    with_watches = {load.segment for load in manifest.loads if "watches" in load.tallies}
    loads = [
        load
        for load in manifest.loads
        if load.segment in with_watches and (span := load.time_range_ms) and span[0] < end_ms and start_ms <= span[1]
    ]
    return replace(manifest, loads=loads)


def digest(manifest: Manifest, *facts: object) -> str:
    """The same as long as a result from these loads and facts would be."""
    return hashlib.sha256(repr(([load.segment for load in manifest.loads], facts)).encode()).hexdigest()[:16]


def read_watches(spark: SparkSession, master: MasterData, manifest: Manifest, start_ms: int, end_ms: int) -> DataFrame:
    """Every single watch, not each user's latest: a later one must not hide one inside a window."""
    use_without_tables(spark, f"{master.hive_database}_{JOB}")
    define_master_tables(spark, master.storage, manifest.buckets, narrowed(manifest, start_ms, end_ms).loads)
    return (
        spark.table("events")
        .where((sql.col("type") == TYPE_CODES[EventType.WATCH]) & sql.col("time_ms").between(start_ms, end_ms - 1))
        .select("user_id", "movie_id", sql.col("time_ms").alias("watched_ms"))
    )


def recommended_movies(impressions: DataFrame, watches: DataFrame, *keys: str) -> DataFrame:
    """A row for each of `keys`, user and movie, with `is_hit`: whether it was watched from when it was first served.

    `impressions` has a column `end_ms`, at which watching stops counting: the same for all of a user's under `keys`.
    """
    movie = [*keys, "user_id", "movie_id"]
    first_served = (
        impressions.withColumn("movie_id", sql.explode("movie_ids"))
        .groupBy(*movie, "end_ms")
        .agg(sql.min("time_ms").alias("served_ms"))
    )
    is_in_window = (sql.col("watched_ms") >= sql.col("served_ms")) & (sql.col("watched_ms") < sql.col("end_ms"))
    return (
        first_served.join(watches, ["user_id", "movie_id"], "left")
        .groupBy(*movie)
        .agg((sql.count_if(is_in_window) > 0).alias("is_hit"))
    )
