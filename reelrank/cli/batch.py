import logging

import click

from reelrank.batch.rebuild import rebuild
from reelrank.console import connected, job_settings, json_option, print_json, take_over_option
from reelrank.system.home import Home
from reelrank.warehouse.spark import spark_session

logger = logging.getLogger(__name__)


@click.command()
@click.option("--accept-loss", is_flag=True, help="Go on although the log has lost events that were never archived.")
@click.option("--full", is_flag=True, help="Count every vote again, even if few are new since the last batch.")
@take_over_option
@json_option
def batch(accept_loss: bool, full: bool, take_over: bool, as_json: bool) -> None:
    """Rebuild every view and publish it as a new generation.

    The site and the stream keep running meanwhile. If the rebuild fails, the old generation stays live.
    """
    settings = job_settings(take_over=take_over)
    with (
        connected(settings, take_over=take_over) as (store, log),
        Home(settings.home).batch_lock(),
        spark_session(settings, "batch") as spark,
    ):
        generation = rebuild(spark, settings, store, log, accept_loss=accept_loss, full=full)
    logger.info("Generation %s is live", generation.id)
    if as_json:
        print_json({"generation": generation.id})
