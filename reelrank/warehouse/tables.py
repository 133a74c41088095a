"""Defines the tables of hql/ in a Spark session."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql import functions as sql

from reelrank import hql
from reelrank.domain.events import TYPE_CODES, EventType
from reelrank.domain.scale import Scale
from reelrank.domain.votes import CODES, Exclusion
from reelrank.warehouse.beside import running_beside
from reelrank.warehouse.edits import current_aliases
from reelrank.warehouse.manifest import Load, Manifest
from reelrank.warehouse.master import MasterData
from reelrank.warehouse.storage import Storage

WITH_FILES = (*hql.COPIED, "sources", "movie_states", "vote_counts")  # the others are views


def use_without_tables(spark: SparkSession, database: str) -> None:
    """Ours are dropped. They are external, so no file goes, even where the metastore was copied with a home."""
    spark.sql(f"CREATE DATABASE IF NOT EXISTS `{database}`")
    spark.sql(f"USE `{database}`")
    if present := hql.NAMES & {row.tableName for row in spark.sql("SHOW TABLES").collect()}:
        views = {row.viewName for row in spark.sql("SHOW VIEWS").collect()}
        for name in filter(present.__contains__, (*reversed(hql.DERIVED), *hql.COPIED, *hql.MASTER_TABLES)):
            spark.sql(f"DROP {'VIEW' if name in views else 'TABLE'} IF EXISTS {name}")


def define_master_tables(spark: SparkSession, storage: Storage, buckets: int, loads: Sequence[Load]) -> None:
    """They show `loads` and nothing else, whatever an ingest is writing beside them."""
    storage.create_table_folders()
    for table in hql.MASTER_TABLES:
        spark.sql(hql.definition(table, {"location": f"{storage.uri}/{table}", "buckets": buckets}))
        partitions = [f"PARTITION (segment = {hql.literal(load.segment)})" for load in loads if table in load.files]
        if partitions:
            spark.sql(f"ALTER TABLE {table} ADD {' '.join(partitions)}")


def view_parameters(
    spark: SparkSession, scale: Scale, prior_votes: int, kinds: Mapping[str, str], loads: Sequence[Load]
) -> hql.Parameters:
    """Call once the master tables are defined. The `has_` ones let the optimiser drop what a site does not use."""
    sources = [
        {"load": load.number, "source": index, "load_id": load.id, "file": source.name, "loaded_ms": load.loaded_ms}
        for load in loads
        for index, source in enumerate(load.sources)
    ]
    # What enrichment finds never beats an editor.
    load_times = {load.number: 1 if load.origin == "lookups" else load.loaded_ms for load in loads if load.sources}
    # Looked-up movies make no catalogue, or the first of them would take every other item off the site.
    is_titled = "movie_id IS NOT NULL AND title IS NOT NULL AND looked_up IS NULL"
    [found] = spark.sql(f"SELECT any({is_titled}), any(movie_id IS NULL) FROM catalogue").collect()
    return {
        "minimum_micro": scale.minimum_micro,
        "step_micro": scale.step_micro,
        "middle_micro": scale.minimum_micro + scale.step_micro * (scale.levels - 1) // 2,
        "prior_votes": prior_votes,
        "kinds": json.dumps(kinds),
        "sources": json.dumps(sources),
        "load_times": json.dumps(load_times),
        "last_load": max((load.number for load in loads), default=0),
        "has_catalogue": bool(found[0]),
        "has_linked_rows": bool(found[1]),
        "has_bans": bool(spark.table("user_bans").inputFiles()),
        "has_tags": bool(spark.table("user_tags").inputFiles()),
        "cores": spark.sparkContext.defaultParallelism,
    }


def folders_for(pattern: str) -> dict[str, str]:
    """A folder of the warehouse for each table that has files, with its name in place of `{}`."""
    return {name: pattern.format(name) for name in WITH_FILES}


def compute_derived_tables(
    spark: SparkSession,
    storage: Storage,
    folders: Mapping[str, str],
    parameters: hql.Parameters,
    exclusions: Sequence[Exclusion],
    aliases: Mapping[str, str],
    names: Sequence[str] = hql.DERIVED,
) -> hql.Parameters:
    """Into `folders`, which are new. Returns all the parameters that it used."""
    copied = {
        "exclusions": [exclusion._asdict() for exclusion in exclusions],
        "movie_aliases": [{"movie_id": movie_id, "merged_into": target} for movie_id, target in aliases.items()],
    }
    parameters = parameters | {"has_exclusions": bool(exclusions), "has_aliases": bool(aliases)}

    def define(group: Sequence[str]) -> None:
        for name in filter({*hql.COPIED, *names}.__contains__, group):
            spark.sql(hql.definition(name, parameters | {"location": f"{storage.uri}/{folders.get(name)}"}))
            if rows := copied.get(name):
                spark.createDataFrame(pa.Table.from_pylist(rows)).coalesce(1).write.insertInto(name)

    define(hql.COPIED)
    with running_beside(spark, "movies", lambda: define(hql.MOVIE_DEFINITIONS)):
        define(hql.VOTE_DEFINITIONS)
    define(hql.COMBINED)
    return parameters


def define_over_files(spark: SparkSession, name: str, location: str) -> None:
    """One of `WITH_FILES` that has been computed already."""
    spark.sql(f"CREATE TABLE {name} USING ORC LOCATION {hql.literal(location)}")


def latest_bans(spark: SparkSession) -> dict[str, int]:
    """Their versions, by user id."""
    return {row.user_id: row.mark for row in spark.table("latest_bans").collect()}


def left_out_by_movie(spark: SparkSession) -> list[tuple[str, int]]:
    """How many accounts' ratings of each movie are in `events` and not in `versioned_events`."""
    accounts = sql.broadcast(spark.table("exclusions"))
    events, counted = (
        spark.table(name).join(accounts, "user_id", "left_semi") for name in ("events", "versioned_events")
    )
    aliases = spark.table("movie_aliases")
    ratings = events.where(events.type == TYPE_CODES[EventType.RATING]).join(aliases, "movie_id", "left")
    ratings = ratings.withColumn("movie_id", sql.coalesce("merged_into", "movie_id"))
    counted = counted.selectExpr("user_id AS voter", f"mark DIV {CODES} AS counted_ms")
    is_counted = sql.expr("voter = user_id AND counted_ms = if(time_ms > received_ms + 1000, received_ms, time_ms)")
    left_out = ratings.join(counted, is_counted, "left_anti").groupBy("movie_id")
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
    parameters = view_parameters(spark, scale, 0, kinds or {}, manifest.loads)
    names = *hql.EVENT_VIEWS, *(hql.MOVIE_DEFINITIONS if kinds else ())
    aliases = current_aliases(master.storage, manifest.loads)
    compute_derived_tables(spark, master.storage, folders_for(f"{folder}/{{}}"), parameters, exclusions, aliases, names)
    return Snapshot(manifest, scale, bool(parameters["has_catalogue"]))
