"""`reelrank replay`."""

import signal
from contextlib import closing
from pathlib import Path

import click

from reelrank.cli.ingest import read_options
from reelrank.console import current_settings, json_option, print_json
from reelrank.data_prep.options import ReadOptions
from reelrank.eventlog.connect import open_log
from reelrank.speed import replay as producer
from reelrank.warehouse.master import MasterData


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--rate", type=float, metavar="N", help=f"Events a second, from {producer.MIN_RATE}.  [default: full speed]"
)
@read_options
@json_option
def replay(file: Path, rate: float | None, options: ReadOptions, as_json: bool) -> None:
    """Send a file of ratings or watches to the event log.

    Rows go in file order, and the rating `delete` withdraws a vote. Sending a dated file again changes nothing.
    """
    settings = current_settings()
    with closing(open_log(settings)) as log:
        report = producer.replay(MasterData(settings), log, file, rate, options)
    if as_json:
        print_json(report._asdict())
    else:
        opening = "Stopped after sending" if report.interrupted else "Sent"
        click.echo(f"{opening} {report.sent:,} events; {report.rejected:,} rows rejected.")
    if report.interrupted:
        raise SystemExit(128 + signal.SIGINT)
