"""`reelrank ingest`, `prep`, `replay` and `enrich`, and the options of the commands that read files."""

import signal
from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from datetime import datetime
from functools import wraps
from pathlib import Path
from typing import Any

import click

from reelrank.console import current_runtime, json_option, one_line, print_json, print_result, print_tallies
from reelrank.data_prep.detect.data_files import FORMAT_CHOICES
from reelrank.data_prep.enrichment import job
from reelrank.data_prep.enrichment.cache import Outcome
from reelrank.data_prep.load.preview import Preview
from reelrank.data_prep.load.recorded_ingest import recorded_ingest, recorded_postgres_ingest, recorded_topic_ingest
from reelrank.data_prep.load.topic import TOPIC_SCHEME
from reelrank.data_prep.options import ColumnChoices, ReadOptions, date_order_option
from reelrank.data_prep.sources import postgres
from reelrank.data_prep.split import prep as preparation
from reelrank.domain.errors import ReelrankError
from reelrank.domain.scale import HALF_STARS, Scale
from reelrank.domain.times import parse_timestamp
from reelrank.domain.wording import counted
from reelrank.speed import replay as producer


def iso_time_ms(text: str) -> int:
    try:
        return parse_timestamp(datetime.fromisoformat(text).isoformat())
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a date such as 2018-01-01 or 2018-01-01T12:00Z.") from None


def read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds flags. All that are named for a field of `ReadOptions` come as `options`, whose `kinds` are the default."""

    @click.option(
        "--format", type=click.Choice(FORMAT_CHOICES, case_sensitive=False), help="Read only files of this format."
    )
    @click.option("--scale", metavar="MIN:MAX:STEP", help="The files' rating scale.  [default: their format's]")
    @click.option("--rescale", is_flag=True, help="Convert the ratings from the files' scale to the home's.")
    @click.option("--user", metavar="ID", help="Whose ratings they are, in an export or a table that names no user.")
    @click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="FIELD=HEADER",
        help="Which column holds a field, as in rating=Verdict, attributes.age=Age or titles.de=Titel. "
        "ignore=HEADER leaves one out. Repeatable.",
    )
    @click.option(
        "--as-of", "as_of_ms", type=iso_time_ms, metavar="TIME", help="The time of undated ratings.  [default: now]"
    )
    @click.option("--encoding", metavar="NAME", help="Such as cp1252 or utf-16.  [default: the format's]")
    @date_order_option
    @wraps(command)
    def with_options(scale: str | None, columns: tuple[str, ...], types: str | None = None, **flags: Any) -> None:
        given = {field.name: flags.pop(field.name) for field in fields(ReadOptions) if field.name in flags}
        options = ReadOptions(scale=Scale.parse(scale) if scale else None, **given)
        options = replace(options, columns=ColumnChoices.parse(columns), types=types.split(",") if types else ())
        command(options=options, **flags)

    return with_options


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path())
@read_options
@click.option(
    "--types", metavar="TYPE,...", help="What to take from IMDb's title.basics, as in movie,series.  [default: movie]"
)
@click.option(
    "--home-scale", type=Scale.parse, metavar="MIN:MAX:STEP", help="A new home's scale.  [default: its first ratings']"
)
@click.option("--table", metavar="[SCHEMA.]NAME", help="The table or view to read from PostgreSQL.")
@click.option("--query", metavar="SQL", help="A SELECT to read from PostgreSQL instead.")
@click.option("--dry-run", is_flag=True, help="Show how the columns and the first rows are read, and store nothing.")
@click.option("--yes", "may_retitle", is_flag=True, help="Load a catalogue although it retitles most movies.")
@json_option
def ingest(paths: tuple[str, ...], options: ReadOptions, table: str | None, query: str | None, as_json: bool) -> None:
    """Load files, workbooks, folders or zips into master data.

    One run is one load: it is stored whole or not at all. A file that was loaded before changes nothing, unless
    it is a catalogue that a later one has overridden.

    Given postgresql://USER@HOST/NAME instead, it loads the rows of --table or --query as it would a file with those
    columns. Given kafka://HOST:PORT/TOPIC, it loads the request lines that are new in that topic.
    """
    is_topic, is_database = (paths[0].startswith(scheme) for scheme in (TOPIC_SCHEME, postgres.SCHEMES))
    if any("://" in path for path in paths) and (len(paths) > 1 or not (is_topic or is_database)):
        raise ReelrankError("Name files, or else one kafka:// topic or postgresql:// database as a load of its own.")
    if (table or query) and not is_database:
        raise ReelrankError("--table and --query go with a database, such as postgresql://USER@HOST/NAME.")
    runtime = current_runtime(patient=is_topic)
    options = replace(options, kinds=runtime.settings.kinds)
    if is_topic:
        report = recorded_topic_ingest(runtime, paths[0], options)
    elif is_database:
        report = recorded_postgres_ingest(runtime, postgres.PostgresRows(paths[0], table, query), options)
    else:
        report = recorded_ingest(runtime, list(map(Path, paths)), options)
    if as_json:
        print_json(report.summary())
        return
    for preview in report.previews if options.dry_run else ():
        click.echo("\n".join(map(one_line, _preview_lines(preview))))
    print_tallies(report.tallies)
    if report.skipped_lines:
        click.echo(f"Other requests, or titles that were not asked for: {report.skipped_lines:,} skipped")
    if films := {(film["title"], film["year"], film["imdb_id"]) for film in report.unmatched}:
        click.echo(f"Not matched: {counted(len(films), 'film')}. See `reelrank quarantine list`.")
    if report.retitling and options.dry_run:
        click.echo(report.retitling.description + (" That needs --yes." if report.retitling.is_suspect else ""))
    if report.load:
        click.echo(f"Stored as load {report.load}. Publish it with `reelrank batch`.")
    else:
        click.echo("This was a dry run: nothing is stored." if report.is_new else "Nothing new.")


def _preview_lines(preview: Preview) -> Iterator[str]:
    yield f"{preview.file} is read as {preview.format}"
    width = min(40, max(map(len, preview.columns), default=0))
    for header, field in preview.columns.items():
        yield f"  {header:{width}} -> {field or '(not used)'}"
    for row in preview.rows:
        cells = (f"{name}={value!s:.60}" for name, value in row.items() if name != "line")
        yield f"  line {row['line']}: {'  '.join(cells)}"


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
    options = replace(options, kinds=current_runtime(read_only=True).settings.kinds)
    report = preparation.prep(paths, split_at, out, options)
    if as_json:
        print_json(report.summary())
        return
    print_tallies(report.tallies)
    click.echo(f"Wrote {counted(report.batch_rows, 'rating')} to {out / preparation.BATCH_FILE}")
    click.echo(f"Wrote {counted(report.stream_rows, 'rating')} to {out / preparation.STREAM_FILE}")
    click.echo(f"Wrote the movies to {out / preparation.GENRES_FILE}")
    if report.skipped_lines:
        click.echo(f"Left out {counted(report.skipped_lines, 'line')} about other requests")
    if report.scale != HALF_STARS:
        click.echo(f"The ratings are on the scale {report.scale}: ingest and replay them with --scale {report.scale}")
    if any(tally.rejected for tally in report.tallies.values()):
        click.echo(f"Wrote the rejected rows to {out / preparation.REJECTED_FILE}")


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--rate", type=float, metavar="N", help=f"Events a second, from {producer.MIN_RATE}.  [default: full speed]"
)
@click.option("--as-now", is_flag=True, help="Date each rating when it is sent, whatever the file says.")
@read_options
@json_option
def replay(file: Path, rate: float | None, as_now: bool, options: ReadOptions, as_json: bool) -> None:
    """Send a file of ratings or watches to the event log.

    Rows go in file order, and the rating `delete` withdraws a vote. Sending a dated file again changes nothing.
    """
    runtime = current_runtime()
    options = replace(options, kinds=runtime.settings.kinds)
    report = producer.replay(runtime.master, runtime.log, file, rate, options, as_now=as_now)
    opening = "Stopped after sending" if report.interrupted else "Sent"
    text = f"{opening} {counted(report.sent, 'event')}; {counted(report.rejected, 'row')} rejected."
    print_result(as_json, report._asdict(), text)
    if report.interrupted:
        raise SystemExit(128 + signal.SIGINT)


@click.command()
@click.option("--refresh", is_flag=True, help="Ask again about every id that was not found.")
@json_option
def enrich(refresh: bool, as_json: bool) -> None:
    """Look up new users, and movies that lack a title or details.

    Found movies are served from the next batch. A service that is down is a warning, and is asked again next time.
    """
    report = job.enrich(current_runtime(), refresh=refresh)
    if as_json:
        print_json(report._asdict())
    elif not report.steps:
        click.echo("Nothing to look up: neither enrich_movie_url nor enrich_user_url is set.")
    else:
        for name, result in report.steps.items():
            click.echo(f"{name}: " + ", ".join(f"{result[outcome]:,} {outcome}" for outcome in Outcome))
        click.echo(f"{counted(report.movies_added, 'movie')} added to the catalogue, or completed")
