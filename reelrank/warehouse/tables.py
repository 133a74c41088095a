"""Defines the tables of hql/ in a Spark session."""

import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql import functions as sql

from reelrank import hql
from reelrank.domain.events import EventType
from reelrank.domain.scale import Scale
from reelrank.domain.votes import CODES, Exclusion
from reelrank.system.files import write_atomically
from reelrank.warehouse.manifest import Load, Manifest
from reelrank.warehouse.master import MasterData
from reelrank.warehouse.schemas import TYPE_CODES
from reelrank.warehouse.storage import Storage

DERIVED_FOLDER = "derived"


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


def compute_derived_tables(
    spark: SparkSession,
    storage: Storage,
    folder: str,
    parameters: hql.Parameters,
    exclusions: Sequence[Exclusion] = (),
    *,
    kept: Collection[str] = (),
    updated: Collection[str] = (),
) -> hql.Parameters:
    """Their files replace those in `folder` of the warehouse. Returns all the parameters that it used.

    Tables that are `kept` stay as they are, and those `updated` come from NAME_updated.hql.
    """
    define_exclusions(spark, storage, folder, exclusions)
    parameters = parameters | {"has_exclusions": bool(exclusions), "cores": spark.sparkContext.defaultParallelism}
    for name in hql.DERIVED:
        located = parameters | location(storage, folder, name)
        if name in kept:
            spark.sql(hql.over_existing_files(name, located))
        else:
            storage.delete_folder(f"{folder}/{name}")
            spark.sql(hql.definition(f"{name}_updated" if name in updated else name, located))
    return parameters


def location(storage: Storage, folder: str, table: str) -> hql.Parameters:
    return {"location": f"{storage.uri}/{folder}/{table}"}


def define_exclusions(spark: SparkSession, storage: Storage, folder: str, exclusions: Sequence[Exclusion]) -> None:
    """Runs no Spark job if there are none."""
    storage.delete_folder(f"{folder}/exclusions")
    spark.sql(hql.definition("exclusions", {"location": f"{storage.uri}/{folder}/exclusions"}))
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
    job: str,
    manifest: Manifest | None = None,
    *,
    exclusions: Sequence[Exclusion] = (),
    kinds: Mapping[str, str] | None = None,
) -> Snapshot:
    """For a job that runs beside the batch: the master tables, `winning_events` and, given `kinds`, `movies`.

    Their files are in the warehouse's folder `job`. Call under that job's lock, and delete the folder afterwards.
    """
    manifest = manifest or master.manifest()
    scale = manifest.rating_scale
    use_without_tables(spark, f"{master.database}_{job}")
    define_master_tables(spark, master.storage, manifest.buckets, manifest.loads)
    is_catalogued = has_catalogue(spark)
    parameters = view_parameters(scale, 0, kinds or {}, manifest.loads, has_catalogue=is_catalogued)
    define_exclusions(spark, master.storage, job, exclusions)
    for view in "marked_events", "winning_events":
        spark.sql(hql.definition(view, parameters | {"has_exclusions": bool(exclusions)}))
    if kinds:
        master.storage.delete_folder(f"{job}/movies")
        spark.sql(hql.definition("movies", parameters | location(master.storage, job, "movies")))
    return Snapshot(manifest, scale, is_catalogued)


class ComputedTables(msgspec.Struct, frozen=True):
    """All that it takes to define a batch's tables again, over the files that it left."""

    buckets: int
    loads: list[Load]
    parameters: hql.Parameters


def leave_for_metastore(master: MasterData, computed: ComputedTables | None) -> None:
    """None while a batch is replacing their files."""
    write_atomically(_note(master), msgspec.json.encode(computed))


def update_metastore(spark: SparkSession, master: MasterData, database: str) -> None:
    """The embedded one, when `sql` needs it, which spares every batch the start of Derby. Call under the batch lock."""
    if not (note := _note(master)).exists():
        return
    use_without_tables(spark, database)
    if computed := msgspec.json.Decoder(ComputedTables | None).decode(note.read_bytes()):
        define_master_tables(spark, master.storage, computed.buckets, computed.loads)
        for name in *hql.COPIED, *hql.DERIVED:
            located = location(master.storage, DERIVED_FOLDER, name)
            spark.sql(hql.over_existing_files(name, computed.parameters | located))
    note.unlink()


def _note(master: MasterData) -> Path:
    return master.home.hive / "pending.json"
