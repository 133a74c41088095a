import click

from reelrank.batch import audit as auditing
from reelrank.console import connected, job_settings, json_option, print_json
from reelrank.domain.errors import ReelrankError
from reelrank.system.home import Home
from reelrank.warehouse.spark import spark_session


@click.command()
@json_option
def audit(as_json: bool) -> None:
    """Recompute everything and compare it with the store.

    Exits 1, with the differences, if the store disagrees with master data and the log. The stream may keep running.
    """
    settings = job_settings()
    with (
        connected(settings) as (store, log),
        Home(settings.home).batch_lock(),
        spark_session(settings, "audit") as spark,
    ):
        report = auditing.audit(spark, settings, store, log)
    if as_json:
        print_json(report._asdict())
    else:
        for difference in report.differences:
            click.echo(difference)
        click.echo(f"{report.difference_count:,} differences in {report.rows_compared:,} rows of {report.generation}")
        if report.events_not_applied:
            click.echo(f"{report.events_not_applied:,} events are waiting for `reelrank stream`, and were left out")
    if report.difference_count:
        raise ReelrankError("The store disagrees with master data and the log. `reelrank batch` rebuilds it.")
