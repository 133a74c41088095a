"""Runs the files of hql/ in a Spark session."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import SparkSession

from reelrank import hql
from reelrank.domain.scale import Scale
from reelrank.domain.standing import Segmenting
from reelrank.domain.votes import Exclusion
from reelrank.warehouse.master.edits import current_aliases
from reelrank.warehouse.master.manifest import Load, Manifest, rows_read
from reelrank.warehouse.master.master_data import MasterData
from reelrank.warehouse.master.storage import Storage

_PART_ROWS = 400_000  # see vote_counts.hql

_TEXT, _INT, _LONG = pa.string(), pa.int32(), pa.int64()
_EXCLUSIONS = pa.schema({"user_id": _TEXT, "start_ms": _LONG, "end_ms": _LONG})
_ALIASES = pa.schema({"movie_id": _TEXT, "merged_into": _TEXT})
_SEGMENTS = pa.schema({"segment_id": _INT, "field": _TEXT, "segment": _TEXT, "users": _LONG})
_FILES = pa.schema({"load": _INT, "source": _INT, "load_id": _TEXT, "file": _TEXT, "origin": _TEXT, "loaded_ms": _LONG})


class Rules(NamedTuple):
    """What the tables depend on, besides master data."""

    scale: Scale
    last_load: int
    kinds: Mapping[str, str]
    exclusions: Sequence[Exclusion]
    aliases: Mapping[str, str]
    prior_votes: int = 0
    first_day: int = 0
    segmenting: Segmenting = Segmenting()


class HiveTables:
    """One job's tables, which become the session's current database. It starts with master data and the votes."""

    def __init__(
        self,
        spark: SparkSession,
        storage: Storage,
        database: str,
        folders: str,
        buckets: int,
        loads: Sequence[Load],
        rules: Rules,
    ) -> None:
        """`folders` is where in the warehouse their files go, with `{}` in place of a table's name."""
        self.spark, self.storage = spark, storage
        self.folders = {name: folders.format(name) for name in hql.NAMES if hql.is_derived_table(name)}
        self.parameters = hql_parameters(storage, loads, rules)
        use_without_tables(spark, database)
        define_master_tables(spark, storage, buckets, loads)
        files = [
            (load.number, index, load.id, source.name, load.origin, load.loaded_ms)
            for load in loads
            for index, source in enumerate(load.sources)
        ]
        copied = (_EXCLUSIONS, rules.exclusions), (_ALIASES, rules.aliases.items()), (_FILES, files)
        for name, (schema, rows) in zip(hql.COPIED, copied, strict=True):
            self._write(name, pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema))
        self.compute(*hql.COPIED, *hql.VOTES)

    def compute(self, *names: str, given: Mapping[str, pa.Table] | None = None) -> None:
        """In this order. One that is `given` gets those rows instead."""
        for name in names:
            location = f"{self.storage.uri}/{self.folders.get(name)}"
            if given and name in given:
                self._write(name, given[name])
                define_over_files(self.spark, name, location)
            else:
                self.spark.sql(hql.definition(name, self.parameters | {"location": location}))

    def compute_segments(self) -> None:
        """Call before the counts. A site without segments is spared the query."""
        given = {} if self.parameters["has_segments"] else {"segments": _SEGMENTS.empty_table()}
        self.compute("profile_fields", *hql.SEGMENTS, given=given)

    def replace(self, name: str, rows: pa.Table) -> None:
        self.spark.sql(f"DROP TABLE {name}")
        self.storage.delete_folder(self.folders[name])
        self.compute(name, given={name: rows})

    def _write(self, name: str, rows: pa.Table) -> None:
        self.storage.write_orc(f"{self.folders[name]}/part-0.orc", rows)


def hql_parameters(storage: Storage, loads: Sequence[Load], rules: Rules) -> hql.Parameters:
    scale = rules.scale
    catalogue = list(storage.read_loads("catalogue", loads, ["movie_id", "title", "looked_up"]))
    # Looked-up movies make no catalogue, or the first of them would take every other item off the site.
    is_titled = pc.field("movie_id").is_valid() & pc.field("title").is_valid() & pc.field("looked_up").is_null()
    return {
        "minimum_micro": scale.minimum_micro,
        "step_micro": scale.step_micro,
        "middle_micro": scale.minimum_micro + scale.step_micro * (scale.levels - 1) // 2,
        "prior_votes": rules.prior_votes,
        "first_day": rules.first_day,
        "segment_fields": ",".join(rules.segmenting.fields),
        "segment_year": rules.segmenting.year,
        "kinds": json.dumps(rules.kinds),
        "last_load": rules.last_load,
        "parts": 1 + rows_read(loads) // _PART_ROWS,
        "has_catalogue": any(len(part.filter(is_titled)) for part in catalogue),
        "has_linked_rows": any(part["movie_id"].null_count for part in catalogue),
        "has_bans": any("user_bans" in load.files for load in loads),
        "has_profiles": any("user_profiles" in load.files for load in loads),
        "has_segments": bool(rules.segmenting.fields),
        "has_age_segments": "age" in rules.segmenting.fields,
        "has_tags": any("user_tags" in load.files for load in loads),
        "has_exclusions": bool(rules.exclusions),
        "has_aliases": bool(rules.aliases),
    }


def use_without_tables(spark: SparkSession, database: str) -> None:
    """Ours are dropped. They are external, so no file goes, even where the metastore was copied with a home."""
    spark.sql(f"CREATE DATABASE IF NOT EXISTS `{database}`")
    spark.sql(f"USE `{database}`")
    if present := {row.tableName for row in spark.sql("SHOW TABLES").collect()}:
        views = {row.viewName for row in spark.sql("SHOW VIEWS").collect()}
        for name in filter(present.__contains__, reversed(hql.NAMES)):
            spark.sql(f"DROP {'VIEW' if name in views else 'TABLE'} IF EXISTS {name}")


def define_master_tables(spark: SparkSession, storage: Storage, buckets: int, loads: Sequence[Load]) -> None:
    """They show `loads` and nothing else, whatever an ingest is writing beside them."""
    storage.create_table_folders()
    for table in hql.MASTER_TABLES:
        spark.sql(hql.definition(table, {"location": f"{storage.uri}/{table}", "buckets": buckets}))
        partitions = [f"PARTITION (segment = {hql.literal(load.segment)})" for load in loads if table in load.files]
        if partitions:
            spark.sql(f"ALTER TABLE {table} ADD {' '.join(partitions)}")


def define_over_files(spark: SparkSession, name: str, location: str) -> None:
    spark.sql(f"CREATE TABLE {name} USING ORC LOCATION {hql.literal(location)}")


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
    """For a job that runs beside the batch: master data, the votes and, given `kinds`, the movies.

    Their files go into `folder`, which is from `Storage.scratch`.
    """
    manifest, storage, database = manifest or master.manifest(), master.storage, f"{master.hive_database}_snapshot"
    aliases = current_aliases(storage, manifest.loads)
    rules = Rules(manifest.rating_scale, manifest.last_load, kinds or {}, exclusions, aliases)
    tables = HiveTables(spark, storage, database, f"{folder}/{{}}", manifest.buckets, manifest.loads, rules)
    if kinds:
        tables.compute(*hql.MOVIES)
    return Snapshot(manifest, rules.scale, bool(tables.parameters["has_catalogue"]))
