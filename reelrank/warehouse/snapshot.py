"""Master data as it is now, as tables for a job that runs beside the batch and opens no metastore."""

from typing import NamedTuple

from pyspark.sql import SparkSession

from reelrank import hql
from reelrank.db.database import Database
from reelrank.domain.scale import HALF_STARS, Scale
from reelrank.monitoring.exclusions import current_exclusions
from reelrank.settings import Settings
from reelrank.warehouse import tables
from reelrank.warehouse.manifest import Manifest
from reelrank.warehouse.master import MasterData
from reelrank.warehouse.tables import define_exclusions


class Snapshot(NamedTuple):
    manifest: Manifest
    scale: Scale
    has_catalogue: bool


def define_snapshot(
    spark: SparkSession,
    settings: Settings,
    job: str,
    manifest: Manifest | None = None,
    *,
    with_movies: bool = True,
    excluding: bool = True,
) -> Snapshot:
    """Defines the master tables, `exclusions`, `winning_events` and `movies`, with files in the warehouse's `job`.

    Call under a lock that keeps two runs of `job` apart, and delete that folder afterwards.
    """
    master = MasterData(settings)
    manifest = manifest or master.manifest()
    scale = manifest.scale or HALF_STARS
    tables.use_database(spark, f"{settings.prefix}_{job}")
    tables.drop_tables(spark)
    tables.define_master_tables(spark, master.storage, manifest.buckets, manifest.loads)
    has_catalogue = tables.has_catalogue(spark)
    parameters = tables.view_parameters(
        scale, settings.prior_votes, settings.kinds, manifest.loads, has_catalogue=has_catalogue
    )
    exclusions = current_exclusions(Database(settings)) if excluding else []
    define_exclusions(spark, master.storage, job, exclusions)
    for view in "marked_events", "winning_events":
        spark.sql(hql.definition(view, parameters | {"has_exclusions": bool(exclusions)}))
    if with_movies:
        master.storage.delete_folder(f"{job}/movies")
        spark.sql(hql.definition("movies", parameters | tables.location(master.storage, job, "movies")))
    return Snapshot(manifest, scale, has_catalogue)
