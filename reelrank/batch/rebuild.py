"""The batch job: archive the log, compute the views, stage a generation, make it live."""

import logging

from pyspark.sql import SparkSession

from reelrank.batch.archive import archive_all
from reelrank.batch.histories import EventFiles
from reelrank.batch.publish import stage_movies, staging_history
from reelrank.batch.serving_rows import genres, vote_counts
from reelrank.domain.tally import Tally
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import Position
from reelrank.monitoring.exclusions import current_exclusions
from reelrank.monitoring.runs import close_abandoned, recorded_run
from reelrank.runtime import Runtime
from reelrank.serving.directory import Directory
from reelrank.serving.generation import Generation, Tables, save_exclusions, useful_thresholds
from reelrank.warehouse import tables
from reelrank.warehouse.compaction import compact, delete_discarded
from reelrank.warehouse.incremental import BatchInputs, compute_batch_tables
from reelrank.warehouse.tables import ComputedTables, leave_for_metastore

logger = logging.getLogger(__name__)


def rebuild(spark: SparkSession, runtime: Runtime, *, accept_loss: bool = False, full: bool = False) -> Generation:
    """Call under the batch lock. Returns once the new generation is live; if it raises, the old one still is."""
    master, database, writer, directory = runtime.master, runtime.database, runtime.writer, Directory(runtime.store)
    close_abandoned(database, "batch")
    with recorded_run(database, "batch") as run:
        writer.claim_role()
        earlier = master.manifest().last_load
        archived = archive_all(master, runtime.store, runtime.logs(), accept_loss=accept_loss)
        archives = [load for load in master.manifest().loads if load.number > earlier and load.origin == "log"]
        tallies = {"events": sum((tally for load in archives for tally in load.tallies.values()), Tally())}
        run.note_rows(tallies)
        runtime.alerts.check_quality(f"run {run.id}", "The log since the last batch", tallies)
        live = directory.live()
        compact(master, live.last_load if live else master.manifest().last_load)
        generation = _stage(spark, runtime, archived, full=full)
        writer.promote(generation)
        directory.drop_retired(runtime.settings.grace_seconds)
        directory.drop_built_before(master.home.erased.read().latest_ms())
        delete_discarded(master)
        run.note(generation=generation.id)
    return generation


def _stage(spark: SparkSession, runtime: Runtime, archived: Position, *, full: bool) -> Generation:
    settings, master, store, directory = runtime.settings, runtime.master, runtime.store, Directory(runtime.store)
    manifest, exclusions = master.manifest(), current_exclusions(runtime.database)
    if not manifest.loads:
        logger.warning("%s holds no data yet, so this generation is empty. See `reelrank ingest`.", settings.home)
    directory.drop_abandoned()
    generation_id = directory.create_generation()
    with staging_history(spark, store, generation_id, EventFiles(master.storage, manifest), exclusions):
        leave_for_metastore(master, None)
        tables.use_without_tables(spark, master.database)
        tables.define_master_tables(spark, master.storage, manifest.buckets, manifest.loads)
        has_catalogue, scale = tables.has_catalogue(spark), manifest.rating_scale
        given = tables.view_parameters(
            scale, settings.prior_votes, settings.kinds, manifest.loads, has_catalogue=has_catalogue
        )
        used = compute_batch_tables(spark, BatchInputs(master, manifest.loads, given, exclusions), full=full)
        leave_for_metastore(master, ComputedTables(manifest.buckets, manifest.loads, used))
        [site] = spark.table("site_average").collect()
        generation = Generation(
            id=generation_id,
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
            thresholds=useful_thresholds(vote_counts(spark)),
        )
        logger.info("Publishing %s votes as generation %s", f"{site.votes:,}", generation.id)
        stage_movies(spark, store, generation)
    if exclusions:
        save_exclusions(Tables(store, generation), exclusions, tables.left_out_by_movie(spark))
    directory.mark_ready(generation)
    return generation
