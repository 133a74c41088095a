import logging
from contextlib import suppress

import click

from reelrank.cli.shared import connected, current_settings
from reelrank.domain.home import Home
from reelrank.speed.job import SpeedJob
from reelrank.warehouse.spark import spark_session

logger = logging.getLogger(__name__)


@click.command()
@click.option("--once", is_flag=True, help="Apply what the log holds now, then exit.")
def stream(once: bool) -> None:
    """Apply new ratings and withdrawals to the live generation."""
    settings = current_settings()
    with (
        Home(settings.home).lock("stream", refusal="A stream is already running in this home, and one is enough."),
        connected(settings) as (store, log),
        spark_session(settings, "stream") as spark,
    ):
        job = SpeedJob(spark, settings, store, log)
        if once:
            job.drain()
            logger.info("The store has caught up with the log")
        else:
            with suppress(KeyboardInterrupt):
                job.run()
