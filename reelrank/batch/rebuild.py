"""The batch job: archive the log, compute the Hive tables, stage a generation, make it live."""

import logging

from pyspark.sql import SparkSession

from reelrank import hql
from reelrank.batch.archive import archive_all
from reelrank.batch.publish import Publisher
from reelrank.batch.segments import refuse_naming_fields
from reelrank.db.job_kinds import BATCH
from reelrank.db.job_queue import JobQueue
from reelrank.domain.errors import ReelrankError
from reelrank.domain.scores import Prior
from reelrank.domain.standing import Segmenting
from reelrank.domain.tally import Tally
from reelrank.domain.times import DAY_MS, day_of, now_ms
from reelrank.domain.wording import counted
from reelrank.eventlog.base import Position
from reelrank.monitoring.exclusions import current_exclusions
from reelrank.monitoring.runs import close_abandoned, recorded_run
from reelrank.runtime import Runtime
from reelrank.serving.schema.generation import Generation, Tables, save_aliases, save_exclusions
from reelrank.serving.schema.generation_pointer import Generations
from reelrank.serving.schema.timelines import RECENT_DAYS
from reelrank.serving.write.sharding import Sharding
from reelrank.settings import EMBEDDED
from reelrank.warehouse.master.compaction import compact, delete_discarded
from reelrank.warehouse.master.edits import current_aliases
from reelrank.warehouse.master.master_data import MasterData
from reelrank.warehouse.spark.computed import (
    LAYOUT,
    ComputedTables,
    delete_older_tables,
    derived_folders,
    record_computed,
)
from reelrank.warehouse.spark.metastore import update_metastore
from reelrank.warehouse.spark.session import in_background
from reelrank.warehouse.spark.tables import HiveTables, Rules

logger = logging.getLogger(__name__)


def run_batch(runtime: Runtime, *, accept_loss: bool = False) -> Generation:
    """The embedded metastore is left to `sql`, which spares every batch the start of Derby."""
    master = runtime.master
    with master.batch_lock():
        earlier = Generations(runtime.store).readable()
        with runtime.spark("batch") as spark:
            generation = rebuild(spark, runtime, accept_loss=accept_loss)
        logger.info("Generation %s is live", generation.id)
        if runtime.settings.metastore != EMBEDDED:
            with runtime.spark("metastore") as spark:
                update_metastore(spark, master, master.hive_database)
        delete_replaced_files(master, runtime.settings.grace_seconds)
    # Only the first time, or a field that has grown would fail every night's run until somebody came.
    if refused := sorted(generation.refused_segments.keys() - (earlier.refused_segments if earlier else ())):
        raise ReelrankError(
            f"The segment {'; '.join(map(generation.refused_segments.__getitem__, refused))}. "
            "Take it out of the setting `segments`. All else was published."
        )
    return generation


def rebuild(spark: SparkSession, runtime: Runtime, *, accept_loss: bool = False) -> Generation:
    """Call under the batch lock. Returns once the new generation is live; if it raises, the old one still is."""
    master, database, generations = runtime.master, runtime.database, Generations(runtime.store)
    close_abandoned(database, "batch")
    with recorded_run(database, "batch") as run:
        earlier, wanted = master.manifest().last_load, JobQueue(database).pending(BATCH)
        archived = archive_all(master, runtime.store, runtime.logs(), accept_loss=accept_loss)
        archives = [load for load in master.manifest().loads if load.number > earlier and load.origin == "log"]
        tallies = {"events": sum((tally for load in archives for tally in load.tallies.values()), Tally())}
        run.note_rows(tallies)
        runtime.alerts.check_quality(f"run {run.id}", "The log since the last batch", tallies)
        live = generations.outline()
        compact(master, live.last_load if live else master.manifest().last_load)
        generation, computed = _stage(spark, runtime, archived)
        runtime.writer.promote(generation)
        record_computed(master, computed)
        JobQueue(database).withdraw(wanted)
        generations.drop_retired(runtime.settings.grace_seconds)
        generations.drop_unaware_of_erasure(generation.erased_ms)
        run.note(generation=generation.id)
    return generation


def delete_replaced_files(master: MasterData, grace_seconds: float) -> None:
    """Call after a rebuild, once a shared metastore has the new tables."""
    delete_older_tables(master)
    delete_discarded(master, grace_seconds)


def _stage(spark: SparkSession, runtime: Runtime, archived: Position) -> tuple[Generation, ComputedTables]:
    settings, master, store, generations = runtime.settings, runtime.master, runtime.store, Generations(runtime.store)
    generation_id = generations.create_generation()  # first, so that a purge after the reads below abandons it
    generations.drop_abandoned()
    erased_ms = min([master.erased.read().latest_ms(), *(time_ms - 1 for time_ms in master.unpurged_users().values())])
    manifest, exclusions = master.manifest(), current_exclusions(runtime.database)
    if not manifest.loads:
        logger.warning("%s holds no data yet, so this generation is empty. See `reelrank ingest`.", settings.home)
    scale, aliases = manifest.rating_scale, current_aliases(master.storage, manifest.loads)
    first_day = now_ms() // DAY_MS - RECENT_DAYS  # a day early, for a host whose clock is behind
    asked = Segmenting(tuple(settings.segments), day_of(now_ms()).year)
    rules = Rules(
        scale, manifest.last_load, settings.kinds, exclusions, aliases, settings.prior_votes, first_day, asked
    )
    logger.info("Computing the Hive tables, and publishing them as generation %s", generation_id)
    folders = derived_folders(generation_id)
    tables = HiveTables(spark, master.storage, master.hive_database, folders, manifest.buckets, manifest.loads, rules)
    sharding = Sharding(settings.shards or (settings.stream_cores if store.is_remote else 1), aliases)
    publisher = Publisher(tables, store, generation_id, scale.levels)
    segmenting, refused = _compute_and_publish(tables, publisher, sharding, asked)
    [site] = spark.table("site_average").collect()
    generation = Generation(
        id=generation_id,
        built_ms=max([now_ms(), *(load.undone_ms for load in manifest.undone)]),  # whatever that host's clock said
        archived=archived,
        last_load=manifest.last_load,
        scale=scale,
        prior=Prior(settings.prior_votes, site.mean_micro),
        has_catalogue=bool(tables.parameters["has_catalogue"]),
        has_generated_ratings=any(load.origin == "sample" for load in manifest.loads),
        kinds=settings.kinds,
        segmenting=segmenting,
        refused_segments=refused,
        has_exclusions=bool(exclusions),
        has_aliases=bool(aliases),
        has_bans=bool(tables.parameters["has_bans"]),
        erased_ms=erased_ms,
        shards=sharding.shards,
        first_day=first_day,
    )
    logger.info("Counted %s", counted(site.votes, "vote"))
    staged = Tables(store, generation)
    save_exclusions(staged, exclusions)
    save_aliases(staged, aliases)
    generations.mark_ready(generation)
    computed = ComputedTables(
        manifest.buckets, manifest.loads, tables.parameters, generation_id, tables.folders, LAYOUT
    )
    return generation, computed


def _compute_and_publish(
    tables: HiveTables, publisher: Publisher, sharding: Sharding, asked: Segmenting
) -> tuple[Segmenting, dict[str, str]]:
    """Returns what the votes were counted by, and why the other fields were refused.

    The movies and the rankings are many small queries. Each runs beside large work, which fills the idle cores.
    """
    with in_background(tables.spark, "histories", publisher.stage_histories):
        with in_background(tables.spark, "movies", lambda: tables.compute(*hql.MOVIES)):
            tables.compute_segments()
            refused = refuse_naming_fields(tables, asked.fields)
            tables.compute(*hql.COUNTS)
        segmenting = Segmenting(tuple(field for field in asked.fields if field not in refused), asked.year)
        with in_background(tables.spark, "counts", publisher.stage_counts):
            tables.compute(*hql.RANKINGS)
            publisher.stage_movies()
            publisher.stage_standings(sharding, segmenting)
    return segmenting, refused
