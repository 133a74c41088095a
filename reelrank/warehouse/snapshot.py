"""Master data as it is now, as tables for a job that runs beside the batch and opens no metastore."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pyspark.sql import SparkSession

from reelrank import hql
from reelrank.domain.scale import HALF_STARS, Scale
from reelrank.domain.votes import Exclusion
from reelrank.warehouse import tables
from reelrank.warehouse.manifest import Manifest
from reelrank.warehouse.master import MasterData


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
    """Defines the master tables, `exclusions`, `winning_events` and, given `kinds`, `movies`.

    Their files are in the warehouse's folder `job`. Call under that job's lock, and delete the folder afterwards.
    """
    manifest = manifest or master.manifest()
    scale = manifest.scale or HALF_STARS
    tables.use_without_tables(spark, f"{master.database}_{job}")
    tables.define_master_tables(spark, master.storage, manifest.buckets, manifest.loads)
    has_catalogue = tables.has_catalogue(spark)
    parameters = tables.view_parameters(scale, 0, kinds or {}, manifest.loads, has_catalogue=has_catalogue)
    tables.define_exclusions(spark, master.storage, job, exclusions)
    for view in "marked_events", "winning_events":
        spark.sql(hql.definition(view, parameters | {"has_exclusions": bool(exclusions)}))
    if kinds:
        master.storage.delete_folder(f"{job}/movies")
        spark.sql(hql.definition("movies", parameters | tables.location(master.storage, job, "movies")))
    return Snapshot(manifest, scale, has_catalogue)
