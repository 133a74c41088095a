from datetime import datetime
from functools import partial
from pathlib import Path

import click

from reelrank.batch import hits
from reelrank.batch.hit_rate import update_hit_rates, window_end_ms, write_csv
from reelrank.console import job_settings, json_option, print_json
from reelrank.domain.settings.experiments import MAX_DELTA_DAYS
from reelrank.domain.times import now_ms
from reelrank.experiments.hit_rates import HitRate
from reelrank.system.home import Home
from reelrank.warehouse.spark import spark_session


@click.command("hit-rate")
@click.argument("day", metavar="[DATE]", type=click.DateTime(["%Y-%m-%d"]), required=False)
@click.argument("delta", type=click.IntRange(0, MAX_DELTA_DAYS), required=False)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder for the CSV.  [default: this one; without DATE, hit-rates/ in the home]",
)
@json_option
def hit_rate(day: datetime | None, delta: int | None, out: Path | None, as_json: bool) -> None:
    """Report how much of what was recommended on DATE (UTC) was watched, per model.

    A watch counts from the moment of serving to the end of the DELTA days after DATE. The result is written to
    DATE_with_delta_DELTA.csv. Without DATE, every recent day is brought up to date.
    """
    settings, started_ms = job_settings(), now_ms()
    delta = settings.hit_rate_delta if delta is None else delta
    folder = out or (Path() if day else Home(settings.home).hit_rates)
    days = update_hit_rates(settings, partial(spark_session, settings, hits.JOB), delta, day.date() if day else None)
    reports = []
    for date, rates in days.items():
        path = write_csv(folder, date, delta, rates)
        is_over = rates[0].complete if rates else window_end_ms(date, delta) <= started_ms
        models = [rate.report() for rate in rates]
        reports.append({"date": date, "window_complete": is_over, "file": path.resolve(), "models": models})
        if not as_json:
            click.echo(f"{date}, delta {delta}{'' if is_over else ' (the window is not over yet)'}: {path}")
            click.echo("\n".join(map(_line, rates)) or "  No list was served that day.")
    if as_json:
        print_json({"delta": delta, "days": reports})
    elif not days:
        click.echo("No list has been served lately.")


def _line(rate: HitRate) -> str:
    return (
        f"  {rate.model:<16} {rate.watched:,} of {rate.recommended:,} movies watched "
        f"({rate.watched / rate.recommended:.2%}), {rate.users_with_hit:,} of {rate.users:,} users with a hit "
        f"({rate.users_with_hit / rate.users:.1%})"
    )
