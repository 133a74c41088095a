"""`reelrank reviews`."""

from pathlib import Path

import click

from reelrank.console import current_runtime, json_option, print_json, print_result, print_tallies
from reelrank.data_prep.options import DateOrder, ReadOptions, date_order_option
from reelrank.features.reviews.authors import Authors
from reelrank.features.reviews.importing.job import import_reviews
from reelrank.features.reviews.outbox import deliver_votes, queue_imported_votes
from reelrank.features.reviews.quarantine import Reason, latest_rejected


@click.group()
def reviews() -> None:
    """Import written reviews, and see what was rejected."""


@reviews.command("import")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--votes", is_flag=True, help="Also make each imported review of a catalogued movie a rating.")
@click.option("--encoding", metavar="NAME", help="Such as cp1252 or utf-16.  [default: utf-8]")
@date_order_option
@json_option
def import_files(folder: Path, votes: bool, encoding: str | None, date_order: DateOrder | None, as_json: bool) -> None:
    """Load reviews.csv, reviews_photos.csv, characteristics.csv and characteristic_reviews.csv.

    DIR is a folder or an archive. An import that was stopped goes on from where it was when run again.
    """
    runtime = current_runtime()
    options = ReadOptions(encoding=encoding, date_order=date_order)
    report = import_reviews(runtime.database, runtime.master.erased, folder, options)
    sent = 0
    if votes:
        click.echo("Turning reviews into votes", err=True)
        queue_imported_votes(runtime.database)
        sent = deliver_votes(runtime.master, runtime.database, runtime.queries, runtime.log)
    if as_json:
        print_json(report.summary() | {"votes_sent": sent})
        return
    if report.is_repeat:
        click.echo("These files were imported before, so no row was added. That import's account:")
    print_tallies(report.tallies)
    if any(tally.rejected for tally in report.tallies.values()):
        click.echo("`reelrank reviews rejected` lists the rejected rows.")
    if votes:
        click.echo(f"Votes: {sent:,} sent. If no batch has run yet, `reelrank serve` sends them after the first.")


@reviews.command()
@click.option("--reason", type=click.Choice([reason.value for reason in Reason]), help="Only these.")
@click.option("--limit", default=100, show_default=True, type=click.IntRange(0, 10**9), help="0 lists them all.")
@json_option
def rejected(reason: str | None, limit: int, as_json: bool) -> None:
    """Show the rows that the latest import quarantined, each with its line and reason."""
    rows = latest_rejected(current_runtime(read_only=True).database, reason, limit or None)
    if as_json:
        print_json(rows)
        return
    for row in rows:  # repr, so that a row's control characters cannot drive the terminal
        click.echo(f"{row['subject']}:{row['line']}  [{row['reason']}] {row['detail']}\n    {row['raw'][:200]!r}")
    if len(rows) == limit:
        click.echo("There may be more. Pass --limit 0 to see them all.", err=True)


@reviews.command()
@click.argument("email")
@json_option
def author(email: str, as_json: bool) -> None:
    """Print the user id that stands for an e-mail address."""
    user_id = Authors(current_runtime(read_only=True).database).user_id(email)
    print_result(as_json, user_id, user_id)
