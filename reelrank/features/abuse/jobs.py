"""The monitor job: archive both logs, run the detectors, raise what is new."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial

from pyspark.sql import SparkSession

from reelrank.batch.archive import archive_all
from reelrank.db.database import Database
from reelrank.eventlog.base import EventLog
from reelrank.features.abuse.anomalies import Anomaly, Namer, movie_name, raise_anomaly
from reelrank.features.abuse.attacks import attack_anomalies
from reelrank.features.abuse.burst_scan import observed_bursts
from reelrank.features.abuse.loop_counts import feedback_loops
from reelrank.features.recommend.impression_archive import archive_served, served_days
from reelrank.monitoring.alert_list import ListedAlert, list_alerts
from reelrank.monitoring.runs import close_abandoned, recorded_run
from reelrank.serving.store import Store
from reelrank.settings import Settings
from reelrank.warehouse.master import MasterData
from reelrank.warehouse.snapshot import define_snapshot

logger = logging.getLogger(__name__)

_SCRATCH_FOLDER = "monitor"


def monitor(
    settings: Settings, store: Store, log: EventLog, start_spark: Callable[[], AbstractContextManager[SparkSession]]
) -> list[ListedAlert]:
    """The alert of everything that it finds, whether raised now or before."""
    master, database = MasterData(settings), Database(settings)
    with master.home.lock("monitor", waiting="Waiting for another monitor to finish"):
        close_abandoned(database, "monitor")
        with recorded_run(database, "monitor") as run:
            archive_all(master, store, log)
            archive_served(settings)
            found = []
            if served_days(settings) or any("events" in load.files for load in master.manifest().loads):
                with start_spark() as spark:
                    found = _detect(spark, settings, master, partial(movie_name, store))
            keys = {raise_anomaly(settings, database, anomaly) for anomaly in found}
            run.note(alerts=len(keys))
    return list_alerts(database, len(keys), keys)


def _detect(spark: SparkSession, settings: Settings, master: MasterData, name: Namer) -> list[Anomaly]:
    try:
        # An attack that has been excluded is still part of history.
        scale = define_snapshot(spark, settings, _SCRATCH_FOLDER, with_movies=False, excluding=False).scale
        events = spark.table("winning_events")
        logger.info("Looking for attacks")
        attacks = attack_anomalies(observed_bursts(events, scale.levels, settings.attack_min_accounts), scale, name)
        logger.info("Looking for feedback loops")
        return attacks + feedback_loops(events, settings, name)
    finally:
        master.storage.delete_folder(_SCRATCH_FOLDER)
