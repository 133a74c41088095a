"""The monitor job: archive both logs, run the detectors, raise what is new."""

import logging
from functools import partial

from reelrank.batch.archive import archive_all
from reelrank.features.abuse.anomalies import movie_name, raise_anomaly
from reelrank.features.abuse.attacks import attack_anomalies
from reelrank.features.abuse.burst_scan import observed_bursts
from reelrank.features.abuse.loop_counts import feedback_loops
from reelrank.features.abuse.settings import DetectionSettings
from reelrank.features.recommend.parts import open_archive
from reelrank.monitoring.alerts import ListedAlert, list_alerts
from reelrank.monitoring.runs import exclusive_run
from reelrank.runtime import Runtime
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
            with runtime.spark("monitor") as spark, master.storage.scratch("monitor") as folder:
                # An attack that has been excluded is still part of history.
                scale, name = define_snapshot(spark, master, folder).scale, partial(movie_name, runtime.store)
                logger.info("Looking for attacks")
                bursts = observed_bursts(spark.table("latest_votes"), scale.levels, settings.attack_min_accounts)
                found += attack_anomalies(bursts, scale, name)
                logger.info("Looking for feedback loops")
                found += feedback_loops(spark.table("winning_events"), archive, settings, name)
        keys = {key for anomaly in found for key in raise_anomaly(database, runtime.alerts, anomaly)}
        run.note(alerts=len(keys))
    return list_alerts(database, len(keys), keys)
