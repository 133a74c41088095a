"""Lets a batch build on the tables of the one before it, when a little has been added and nothing else has changed."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
from pyspark.sql import SparkSession

from reelrank import hql
from reelrank.domain.votes import Exclusion
from reelrank.warehouse.manifest import Load, rows_read
from reelrank.warehouse.master import MasterData
from reelrank.warehouse.metastore import ComputedTables, derived_folders, last_computed
from reelrank.warehouse.tables import compute_derived_tables

logger = logging.getLogger(__name__)

MOST_NEW_SHARE = 0.1  # of the rows; beyond it, finding what they replace costs as much as counting all again


@dataclass(frozen=True)
class BatchInputs:
    """All that the derived tables are computed from."""

    master: MasterData
    loads: Sequence[Load]
    parameters: hql.Parameters
    exclusions: Sequence[Exclusion]
    erased_ms: int  # the latest erasure

    def as_computed(self, generation_id: str, folders: dict[str, str], used: hql.Parameters) -> ComputedTables:
        fingerprint = self._fingerprint(int(self.parameters["last_load"]), folders)
        buckets = self.master.manifest().buckets
        return ComputedTables(buckets, list(self.loads), used, generation_id, folders, fingerprint)

    def can_build_on(self, earlier: ComputedTables) -> bool:
        last_load = int(earlier.parameters["last_load"])
        is_little = rows_read(self.loads_after(last_load)) <= MOST_NEW_SHARE * rows_read(self.loads)
        return is_little and earlier.fingerprint == self._fingerprint(last_load, earlier.folders)

    def loads_after(self, number: int) -> list[Load]:
        return [load for load in self.loads if load.number > number]

    def _fingerprint(self, last_load: int, folders: dict[str, str]) -> str:
        """Of the tables' files, and of all that they depend on apart from later loads."""
        facts = [
            [(load.number, load.id) for load in self.loads if load.number <= last_load],
            {name: value for name, value in self.parameters.items() if name not in ("last_load", "sources")},
            sorted(self.exclusions),
            self.erased_ms,
            [hql.text(name) for name in hql.DERIVED],
            [self.master.storage.file_sizes(folders[name]) for name in ("rating_counts", "movies")],
        ]
        return hashlib.sha256(msgspec.json.encode(facts, order="sorted")).hexdigest()


def compute_batch_tables(spark: SparkSession, inputs: BatchInputs, generation_id: str, *, full: bool) -> ComputedTables:
    """`compute_derived_tables`, with the same result."""
    storage, folders, earlier = inputs.master.storage, derived_folders(generation_id), last_computed(inputs.master)
    if full or earlier is None or not inputs.can_build_on(earlier):
        logger.info("Computing the Hive tables")
        used = compute_derived_tables(spark, storage, folders, inputs.parameters, inputs.exclusions)
        return inputs.as_computed(generation_id, folders, used)
    counted_load = int(earlier.parameters["last_load"])
    later = inputs.loads_after(counted_load)
    logger.info("Updating the Hive tables with %s new rows", f"{rows_read(later):,}")
    kept = [] if _may_change_movies(spark, inputs.parameters, later) else ["movies"]
    folders |= {name: earlier.folders[name] for name in kept}
    spark.read.orc(f"{storage.uri}/{earlier.folders['rating_counts']}").createOrReplaceTempView("earlier_counts")
    parameters = inputs.parameters | {"counted_load": counted_load}
    used = compute_derived_tables(
        spark, storage, folders, parameters, inputs.exclusions, kept=kept, updated=["rating_counts"]
    )
    spark.catalog.dropTempView("earlier_counts")
    return inputs.as_computed(generation_id, folders, used)


def _may_change_movies(spark: SparkSession, parameters: hql.Parameters, later: Sequence[Load]) -> bool:
    """See hql/movies.hql: events give genres by their kind, and the movies themselves in a home without a catalogue."""
    if not parameters["has_catalogue"] or any("catalogue" in load.files for load in later):
        return True
    events = spark.table("events")
    return not events.where(events.segment.isin([load.segment for load in later]) & events.kind.isNotNull()).isEmpty()
