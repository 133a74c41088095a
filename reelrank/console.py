"""What commands share, the core's and the features' alike."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import click

from reelrank.domain.tally import Tally
from reelrank.eventlog.base import EventLog
from reelrank.eventlog.connect import open_log
from reelrank.serving.connect import open_store
from reelrank.serving.store import Store
from reelrank.serving.writer import LiveWriter
from reelrank.settings import Settings, load_settings
from reelrank.system.home import Home
from reelrank.warehouse.master import MasterData

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON value.")
yes_option = click.option("--yes", is_flag=True, help="Do not ask for confirmation.")
take_over_option = click.option(
    "--take-over",
    is_flag=True,
    help="Make this home the writer of the store and the warehouse. Stop the old one first.",
)


def current_settings(*, read_only: bool = False, take_over: bool = False, **flags: Any) -> Settings:
    """Unless the command is `read_only`, this refuses a home that the warehouse does not belong to."""
    settings = load_settings(home=click.get_current_context().obj, **flags)
    if settings.warehouse and not read_only:
        from reelrank.warehouse.ownership import claim_warehouse  # Arrow is slow to import

        master = MasterData(settings)
        claim_warehouse(master.storage, master.manifest(), master.home.id, take_over=take_over)
    return settings


def job_settings(*, take_over: bool = False) -> Settings:
    """Refuses a Spark master that could not work, before anything has connected or waited."""
    from reelrank.warehouse.spark_conf import check_master  # only commands that run Spark should import it

    settings = current_settings(take_over=take_over)
    check_master(settings, settings.spark_master)
    return settings


def print_json(value: object) -> None:
    click.echo(json.dumps(value, default=str))


def one_line(text: str) -> str:
    """A file's name or content must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def confirm(question: str, yes: bool) -> None:
    try:
        if yes or click.confirm(question, err=True):
            return
    except click.Abort:
        click.echo(err=True)
    raise click.ClickException("Nothing was changed. Answer y, or pass --yes.")


@contextmanager
def connected(settings: Settings, *, take_over: bool = False) -> Iterator[tuple[Store, EventLog]]:
    """For a job that writes the store. It fails here, before Spark has spent its seconds starting."""
    with closing(open_store(settings)) as store, closing(open_log(settings)) as log:
        LiveWriter(Home(settings.home), store, log).claim_role(take_over=take_over)
        yield store, log


def print_tallies(tallies: dict[str, Tally]) -> None:
    for subject, tally in tallies.items():
        if tally.read:
            click.echo(f"{subject.capitalize()}: {tally}")
