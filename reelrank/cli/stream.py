import logging
import signal
import threading
from collections.abc import Callable

import click

from reelrank.console import connected, job_settings, take_over_option
from reelrank.speed.job import SpeedJob
from reelrank.system.home import Home
from reelrank.warehouse.spark import spark_session

logger = logging.getLogger(__name__)


@click.command()
@click.option("--once", is_flag=True, help="Apply what the log holds now, then exit.")
@take_over_option
def stream(once: bool, take_over: bool) -> None:
    """Apply new ratings and withdrawals to the live generation."""
    settings = job_settings(take_over=take_over)
    with (
        Home(settings.home).lock("stream", refusal="A stream is already running in this home, and one is enough."),
        connected(settings, take_over=take_over) as (store, log),
        spark_session(settings, "stream") as spark,
    ):
        job = SpeedJob(spark, settings, store, log)
        if once:
            job.drain()
            logger.info("The store has caught up with the log")
        else:
            _on_first_stop_signal(job.stop)
            job.run()


def _on_first_stop_signal(stop: Callable[[], None]) -> None:
    """An exception raised in the middle of a call to Spark would break its connection. A second signal ends us."""

    def handle(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        threading.Thread(target=stop).start()

    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, handle)
