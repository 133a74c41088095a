"""`reelrank ingest`, and the options that it shares with the other commands that read files."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, get_args

import click

from reelrank.cli.shared import current_settings, json_option, print_json
from reelrank.data_prep.formats.registry import FORMATS
from reelrank.data_prep.options import DateOrder, ReadOptions
from reelrank.data_prep.recorded_ingest import recorded_ingest
from reelrank.domain.scale import Scale
from reelrank.domain.tally import Tally


def read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the flags of `ReadOptions`, and passes them on as `options`."""

    @click.option(
        "--format", type=click.Choice(list(FORMATS), case_sensitive=False), help="Read only files of this format."
    )
    @click.option("--scale", metavar="MIN:MAX:STEP", help="The rating scale, if not yet set.  [default: 0.5:5:0.5]")
    @click.option("--encoding", metavar="NAME", help="Such as cp1252 or utf-16.  [default: utf-8]")
    @click.option(
        "--date-order",
        type=click.Choice(get_args(DateOrder), case_sensitive=False),
        help="Whether 03/04/2019 has its day or its month first.",
    )
    @wraps(command)
    def with_options(
        format: str | None, scale: str | None, encoding: str | None, date_order: DateOrder | None, **others: Any
    ) -> None:
        command(options=ReadOptions(format, Scale.parse(scale) if scale else None, encoding, date_order), **others)

    return with_options


def print_tallies(tallies: dict[str, Tally]) -> None:
    for subject, tally in tallies.items():
        if tally.read:
            click.echo(f"{subject.capitalize()}: {tally}")


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path))
@read_options
@json_option
def ingest(paths: tuple[Path, ...], options: ReadOptions, as_json: bool) -> None:
    """Load files, folders or zips into master data.

    One run is one load: it is stored whole or not at all. A file that was loaded before changes nothing.
    """
    report = recorded_ingest(current_settings(), paths, options)
    if as_json:
        print_json(report.summary())
    else:
        print_tallies(report.tallies)
        click.echo(
            f"Stored as load {report.load}. Publish it with `reelrank batch`." if report.load else "Nothing new."
        )
