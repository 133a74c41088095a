"""The monitor job: archive both logs, run the detectors, raise what is new."""

import logging
from functools import partial

from pyspark.sql import SparkSession

from reelrank.batch.archive import archive_all
from reelrank.features.abuse.anomalies import Anomaly, Namer, movie_name, raise_anomaly
from reelrank.features.abuse.attacks import attack_anomalies
from reelrank.features.abuse.burst_scan import observed_bursts
from reelrank.features.abuse.loop_counts import feedback_loops
from reelrank.features.abuse.settings import DetectionSettings
from reelrank.features.recommend.impressions.archive import ImpressionArchive
from reelrank.features.recommend.parts import open_archive
from reelrank.monitoring.alerts import ListedAlert, list_alerts
from reelrank.monitoring.runs import exclusive_run
from reelrank.runtime import Runtime
from reelrank.warehouse.master.master_data import MasterData
from reelrank.warehouse.spark.tables import define_snapshot

logger = logging.getLogger(__name__)


def monitor(runtime: Runtime) -> list[ListedAlert]:
    """The alert of everything that it finds, whether raised now or before."""
    master, database = runtime.master, runtime.database
    settings = runtime.settings.section(DetectionSettings)
    with exclusive_run(database, "monitor") as run:
        archive_all(master, runtime.store, runtime.logs())
        archive = open_archive(runtime)
        found = []
        if archive.days() or any("events" in load.files for load in master.manifest().loads):
            with runtime.spark("monitor") as spark:
                found = _detect(spark, settings, master, archive, partial(movie_name, runtime.store))
        keys = {raise_anomaly(database, runtime.alerts, anomaly) for anomaly in found}
        run.note(alerts=len(keys))
    return list_alerts(database, len(keys), keys)


def _detect(
    spark: SparkSession, settings: DetectionSettings, master: MasterData, archive: ImpressionArchive, name: Namer
) -> list[Anomaly]:
    with master.storage.scratch("monitor") as folder:
        # An attack that has been excluded is still part of history.
        scale = define_snapshot(spark, master, folder).scale
        events = spark.table("winning_events")
        logger.info("Looking for attacks")
        attacks = attack_anomalies(observed_bursts(events, scale.levels, settings.attack_min_accounts), scale, name)
        logger.info("Looking for feedback loops")
        return attacks + feedback_loops(events, archive, settings, name)
