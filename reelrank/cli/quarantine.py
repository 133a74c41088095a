"""`reelrank quarantine`."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import click

from reelrank.cli.files import read_options
from reelrank.console import current_runtime, json_option, print_json, print_tallies
from reelrank.data_prep.load.quarantine import COLUMNS, QuarantinedRow, export_rows, quarantined_rows, retry_rows
from reelrank.data_prep.options import ReadOptions
from reelrank.domain.errors import Reason, ReelrankError
from reelrank.domain.wording import counted

load_option = click.option("--load", metavar="ID", help="Only the rows of this load.")
reason_option = click.option("--reason", type=click.Choice([reason.value for reason in Reason]), help="Only these.")


@click.group()
def quarantine() -> None:
    """List rejected rows, and ingest them again once corrected."""


@quarantine.command("list")
@load_option
@reason_option
@click.option("--limit", default=100, show_default=True, type=click.IntRange(min=0), help="0 lists them all.")
@json_option
def list_rows(load: str | None, reason: str | None, limit: int, as_json: bool) -> None:
    """Show each rejected row with its source, position and reason."""
    rows = _rows(load, reason)
    shown = islice(rows, limit or None)
    if as_json:
        print_json([row._asdict() for row in shown])
    else:
        for row in shown:  # repr, so that a row's control characters cannot drive the terminal
            click.echo(f"{row.source!r}:{row.position}  [{row.reason}] {row.detail!r}\n    {row.raw[:200]!r}")
    if more := sum(1 for _ in rows):
        click.echo(f"There are {more:,} more. Pass --limit 0 to see them.", err=True)


@quarantine.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--subject", type=click.Choice(list(COLUMNS)), default="ratings", show_default=True)
@load_option
@reason_option
def export(file: Path, subject: str, load: str | None, reason: str | None) -> None:
    """Write rejected rows to a new CSV file, to be corrected."""
    if file.exists():
        raise ReelrankError(f"{file} exists, and may hold your corrections. Name another file.")
    count = export_rows(_rows(load, reason), subject, file)
    click.echo(f"Wrote {counted(count, 'row')}. Correct or delete each, then run `reelrank quarantine retry {file}`.")


@quarantine.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@read_options
@json_option
def retry(file: Path, options: ReadOptions, as_json: bool) -> None:
    """Ingest a corrected export, and take its rows off the list."""
    report = retry_rows(current_runtime(patient=False), file, options)
    if as_json:
        print_json(report.summary())
    else:
        print_tallies(report.tallies)


def _rows(load: str | None, reason: str | None) -> Iterator[QuarantinedRow]:
    runtime = current_runtime(read_only=True, patient=False)
    for row in quarantined_rows(runtime.master, runtime.database, runtime.store):
        if load in (None, row.load) and reason in (None, row.reason):
            yield row
