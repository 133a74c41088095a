"""`reelrank prep`."""

from pathlib import Path

import click

from reelrank.cli.ingest import iso_time_ms, read_options
from reelrank.console import json_option, print_json, print_tallies
from reelrank.data_prep import prep as preparation
from reelrank.data_prep.options import ReadOptions
from reelrank.domain.scale import HALF_STARS


@click.command()
@click.argument("paths", metavar="DIR...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--split-at", required=True, type=iso_time_ms, metavar="DATE", help="The stream's first day, such as 2018-01-01."
)
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="Folder to write to.")
@read_options
@json_option
def prep(paths: tuple[Path, ...], split_at: int, out: Path, options: ReadOptions, as_json: bool) -> None:
    """Split ratings at a date, and one-hot encode genres.

    Reads a folder, a zip or files. Writes ratings_batch_input.csv and movie_genres.csv for `ingest`, and
    ratings_stream.csv, in time order, for `replay`.
    """
    report = preparation.prep(paths, split_at, out, options)
    if as_json:
        print_json(report.summary())
        return
    print_tallies(report.tallies)
    click.echo(f"Wrote {report.batch_rows:,} ratings to {out / preparation.BATCH_FILE}")
    click.echo(f"Wrote {report.stream_rows:,} ratings to {out / preparation.STREAM_FILE}")
    click.echo(f"Wrote the movies to {out / preparation.GENRES_FILE}")
    if report.skipped_lines:
        click.echo(f"Left out {report.skipped_lines:,} lines about other requests")
    if report.scale != HALF_STARS:
        click.echo(f"The ratings are on the scale {report.scale}: ingest and replay them with --scale {report.scale}")
    if any(tally.rejected for tally in report.tallies.values()):
        click.echo(f"Wrote the rejected rows to {out / preparation.REJECTED_FILE}")
