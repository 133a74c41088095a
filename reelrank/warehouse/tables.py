"""Defines the tables of hql/ in a Spark session."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql import functions as sql

from reelrank import hql
from reelrank.domain.events import EventType
from reelrank.domain.scale import Scale
from reelrank.domain.votes import CODES, Exclusion
from reelrank.warehouse.manifest import Load, Manifest
from reelrank.warehouse.master import MasterData
from reelrank.warehouse.schemas import TYPE_CODES
from reelrank.warehouse.storage import Storage

_WITH_FILES = ("exclusions", "sources", "movies", "rating_counts")  # the others are views


def use_without_tables(spark: SparkSession, database: str) -> None:
    """Ours are dropped. They are external, so no file goes, even where the metastore was copied with a home."""
    spark.sql(f"CREATE DATABASE IF NOT EXISTS `{database}`")
    spark.sql(f"USE `{database}`")
    views = {row.viewName for row in spark.sql("SHOW VIEWS").collect()}
    for name in (*reversed(hql.DERIVED), *hql.COPIED, *hql.MASTER_TABLES):
        spark.sql(f"DROP {'VIEW' if name in views else 'TABLE'} IF EXISTS {name}")


def define_master_tables(spark: SparkSession, storage: Storage, buckets: int, loads: Sequence[Load]) -> None:
    """They show `loads` and nothing else, whatever an ingest is writing beside them."""
    storage.create_table_folders()
    for table in hql.MASTER_TABLES:
        spark.sql(hql.definition(table, {"location": f"{storage.uri}/{table}", "buckets": buckets}))
        partitions = [f"PARTITION (segment = {hql.literal(load.segment)})" for load in loads if table in load.files]
        if partitions:
            spark.sql(f"ALTER TABLE {table} ADD {' '.join(partitions)}")


def has_catalogue(spark: SparkSession) -> bool:
    """Looked-up movies do not count, or the first of them would take every other item off the site."""
    titled = spark.table("catalogue").where("movie_id IS NOT NULL AND title IS NOT NULL")
    return not titled.where("looked_up IS NULL").isEmpty()


def view_parameters(
    scale: Scale, prior_votes: int, kinds: Mapping[str, str], loads: Sequence[Load], *, has_catalogue: bool
) -> hql.Parameters:
    sources = [
        {"load": load.number, "source": index, "load_id": load.id, "file": source.name, "loaded_ms": load.loaded_ms}
        for load in loads
        for index, source in enumerate(load.sources)
    ]
    return {
        "minimum_micro": scale.minimum_micro,
        "step_micro": scale.step_micro,
        "middle_micro": scale.minimum_micro + scale.step_micro * (scale.levels - 1) // 2,
        "prior_votes": prior_votes,
        "kinds": json.dumps(kinds),
        "sources": json.dumps(sources),
        "last_load": max((load.number for load in loads), default=0),
        "has_catalogue": has_catalogue,
    }


def folders_for(pattern: str) -> dict[str, str]:
    """A folder of the warehouse for each table that has files, with its name in place of `{}`."""
    return {name: pattern.format(name) for name in _WITH_FILES}


def compute_derived_tables(
    spark: SparkSession,
    storage: Storage,
    folders: Mapping[str, str],
    parameters: hql.Parameters,
    exclusions: Sequence[Exclusion] = (),
    *,
    kept: Collection[str] = (),
    updated: Collection[str] = (),
) -> hql.Parameters:
    """Into `folders`, which are new. Returns all the parameters that it used.

    Tables that are `kept` have their files there already, and those `updated` come from NAME_updated.hql.
    """
    define_exclusions(spark, location(storage, folders["exclusions"]), exclusions)
    parameters = parameters | {"has_exclusions": bool(exclusions), "cores": spark.sparkContext.defaultParallelism}
    for name in hql.DERIVED:
        located = parameters | location(storage, folders.get(name, ""))
        if name in kept:
            spark.sql(hql.over_existing_files(name, located))
        else:
            spark.sql(hql.definition(f"{name}_updated" if name in updated else name, located))
    return parameters


def location(storage: Storage, folder: str) -> hql.Parameters:
    return {"location": f"{storage.uri}/{folder}"}


def define_exclusions(spark: SparkSession, located: hql.Parameters, exclusions: Sequence[Exclusion]) -> None:
    """Runs no Spark job if there are none."""
    spark.sql(hql.definition("exclusions", located))
    if exclusions:
        rows = pa.Table.from_pylist([exclusion._asdict() for exclusion in exclusions])
        spark.createDataFrame(rows).coalesce(1).write.insertInto("exclusions")


def left_out_by_movie(spark: SparkSession) -> list[tuple[str, int]]:
    """How many accounts' ratings of each movie are in `events` and not in `marked_events`."""
    accounts = sql.broadcast(spark.table("exclusions"))
    events, counted = (spark.table(name).join(accounts, "user_id", "left_semi") for name in ("events", "marked_events"))
    ratings = events.where(events.type == TYPE_CODES[EventType.RATING])
    counted = counted.selectExpr("user_id", f"mark DIV {CODES} AS time_ms")
    left_out = ratings.join(counted, ["user_id", "time_ms"], "left_anti").groupBy("movie_id")
    return [(movie_id, count) for movie_id, count in left_out.agg(sql.count_distinct("user_id")).collect()]


class Snapshot(NamedTuple):
    manifest: Manifest
    scale: Scale
    has_catalogue: bool


def define_snapshot(
    spark: SparkSession,
    master: MasterData,
    folder: str,
    manifest: Manifest | None = None,
    *,
    exclusions: Sequence[Exclusion] = (),
    kinds: Mapping[str, str] | None = None,
) -> Snapshot:
    """For a job that runs beside the batch: the master tables, `winning_events` and, given `kinds`, `movies`.

    Their files go into `folder`, which is from `Storage.scratch`.
    """
    manifest = manifest or master.manifest()
    scale = manifest.rating_scale
    use_without_tables(spark, f"{master.hive_database}_snapshot")
    define_master_tables(spark, master.storage, manifest.buckets, manifest.loads)
    is_catalogued = has_catalogue(spark)
    parameters = view_parameters(scale, 0, kinds or {}, manifest.loads, has_catalogue=is_catalogued)
    define_exclusions(spark, location(master.storage, f"{folder}/exclusions"), exclusions)
    for view in "marked_events", "winning_events":
        spark.sql(hql.definition(view, parameters | {"has_exclusions": bool(exclusions)}))
    if kinds:
        spark.sql(hql.definition("movies", parameters | location(master.storage, f"{folder}/movies")))
    return Snapshot(manifest, scale, is_catalogued)
