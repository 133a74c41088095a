from functools import partial

import click

from reelrank.batch.training import job
from reelrank.console import job_settings, json_option, print_json
from reelrank.recommend.models import DEFAULT_MODEL, MODELS
from reelrank.warehouse.spark import spark_session


@click.command()
@click.option(
    "--model", type=click.Choice(list(MODELS), case_sensitive=False), default=DEFAULT_MODEL, show_default=True
)
@click.option("--no-promote", is_flag=True, help="Register the version, but leave the live one as it is.")
@json_option
def train(model: str, no_promote: bool, as_json: bool) -> None:
    """Fit a model on all votes and watches, and register it as a new version.

    It goes live unless it is worse than the live one. Servers switch without a restart.
    """
    settings = job_settings()
    start_spark = partial(spark_session, settings, "train")
    version, is_better, is_promoted, reason = job.train(settings, start_spark, model, promote=not no_promote)
    if as_json:
        verdict = {"promoted": is_promoted, "better": is_better, "reason": reason}
        details = {"settings": version.settings, "scores": version.scores} if version else {}
        print_json({"version": version and version.label, **verdict, **details})
    elif version is None:
        click.echo(f"Nothing to train on: {reason}. See `reelrank ingest`.")
    elif is_promoted:
        click.echo(f"{version.label} is live: {reason}.")
    else:
        click.echo(f"{version.label} is registered but not live: {'--no-promote' if no_promote else reason}.")
        click.echo(f"To serve it, run `reelrank models promote {version.label}`.")
