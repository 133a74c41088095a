"""The batch job: archive the log, compute the views, stage a generation, make it live."""

import logging

from pyspark.sql import SparkSession

from reelrank.batch.archive import archive_all
from reelrank.batch.publish import stage_history, stage_movies
from reelrank.batch.serving_rows import genres, vote_counts
from reelrank.db.database import Database
from reelrank.domain.erased import erased_users_file
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.settings import Settings
from reelrank.domain.tally import Tally
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import EventLog, Position
from reelrank.monitoring.alerts import Alerts
from reelrank.monitoring.exclusions import current_exclusions
from reelrank.monitoring.quality import check_quality
from reelrank.monitoring.runs import close_abandoned, recorded_run
from reelrank.serving.directory import Directory
from reelrank.serving.exclusions import save_exclusions
from reelrank.serving.generation import Generation, Tables, useful_floors
from reelrank.serving.store import Store
from reelrank.serving.writer import LiveWriter
from reelrank.warehouse import tables
from reelrank.warehouse.compaction import compact, delete_discarded
from reelrank.warehouse.event_files import EventFiles
from reelrank.warehouse.exclusions import left_out_by_movie
from reelrank.warehouse.master import MasterData
from reelrank.warehouse.metastore import ComputedTables, leave_for_metastore

logger = logging.getLogger(__name__)


def rebuild(
    spark: SparkSession, settings: Settings, store: Store, log: EventLog, *, accept_loss: bool = False
) -> Generation:
    """Call under the batch lock. Returns once the new generation is live; if it raises, the old one still is."""
    database = Database(settings)
    close_abandoned(database, "batch")
    with recorded_run(database, "batch") as run:
        master = MasterData(settings)
        LiveWriter(master.home, store, log).claim_role()
        earlier = master.manifest().last_load
        archived = archive_all(master, store, log, accept_loss=accept_loss)
        archives = [load for load in master.manifest().loads if load.number > earlier and load.origin == "log"]
        tallies = {"events": sum((tally for load in archives for tally in load.tallies.values()), Tally())}
        run.note_rows(tallies)
        check_quality(Alerts(settings, database), settings, f"run {run.id}", "The log since the last batch", tallies)
        live = Directory(store).live()
        compact(master, live.last_load if live else master.manifest().last_load)
        generation = _publish(spark, settings, store, log, archived)
        delete_discarded(master)
        run.note(generation=generation.id)
    return generation


def _publish(spark: SparkSession, settings: Settings, store: Store, log: EventLog, archived: Position) -> Generation:
    master, directory = MasterData(settings), Directory(store)
    manifest = master.manifest()
    if not manifest.loads:
        logger.warning("%s holds no data yet, so this generation is empty. See `reelrank ingest`.", settings.home)

    logger.info("Computing the Hive tables")
    scale = manifest.scale or HALF_STARS
    leave_for_metastore(master, None)
    tables.use_database(spark, settings.prefix)
    tables.drop_tables(spark)
    tables.define_master_tables(spark, master.storage, manifest.buckets, manifest.loads)
    has_catalogue = tables.has_catalogue(spark)
    parameters = tables.view_parameters(
        scale, settings.prior_votes, settings.kinds, manifest.loads, has_catalogue=has_catalogue
    )
    exclusions = current_exclusions(Database(settings))
    parameters = tables.compute_derived_tables(spark, master.storage, tables.DERIVED_FOLDER, parameters, exclusions)
    leave_for_metastore(master, ComputedTables(manifest.buckets, manifest.loads, parameters))
    [site] = spark.table("site_average").collect()

    directory.drop_abandoned()
    generation = Generation(
        id=directory.create_generation(),
        built_ms=now_ms(),
        archived=archived,
        last_load=manifest.last_load,
        scale=scale,
        prior_votes=settings.prior_votes,
        prior_mean_micro=site.mean_micro,
        genres=genres(spark),
        has_catalogue=has_catalogue,
        has_generated_ratings=any(load.origin == "sample" for load in manifest.loads),
        kinds=settings.kinds,
        has_exclusions=bool(exclusions),
        floors=useful_floors(vote_counts(spark)),
    )
    logger.info("Publishing %s votes as generation %s", f"{site.votes:,}", generation.id)
    stage_movies(spark, store, generation)
    stage_history(spark, store, generation, EventFiles(master.storage, manifest), exclusions)
    if exclusions:
        save_exclusions(Tables(store, generation), exclusions, left_out_by_movie(spark))
    directory.mark_ready(generation)
    LiveWriter(master.home, store, log).promote(generation)
    directory.drop_retired(settings.grace_seconds)
    directory.drop_built_before(erased_users_file(master.home).read().latest_ms())
    return generation
