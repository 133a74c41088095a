"""`reelrank monitor`, and excluding an attack."""

from contextlib import closing
from functools import partial

import click

from reelrank.cli.monitoring import print_alerts
from reelrank.console import job_settings, json_option
from reelrank.eventlog.connect import open_log
from reelrank.features.abuse import jobs
from reelrank.serving.connect import open_store
from reelrank.warehouse.spark import spark_session


@click.command()
@json_option
def monitor(as_json: bool) -> None:
    """Look for review bombing, boosting and feedback loops in stored history.

    It shows all that it finds. Only what is new is sent through the alert channels.
    """
    settings = job_settings()
    with closing(open_store(settings)) as store, closing(open_log(settings)) as log:
        found = jobs.monitor(settings, store, log, partial(spark_session, settings, "monitor"))
    print_alerts(found, "No attack or feedback loop was found.", as_json=as_json)
