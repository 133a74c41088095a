"""What several commands need."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import click

from reelrank.domain.home import Home
from reelrank.domain.settings import Settings, load_settings
from reelrank.eventlog.base import EventLog
from reelrank.eventlog.connect import open_log
from reelrank.serving.connect import open_store
from reelrank.serving.store import Store
from reelrank.serving.writer import LiveWriter

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON value.")


def current_settings(**flags: Any) -> Settings:
    return load_settings(home=click.get_current_context().obj, **flags)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, default=str))


@contextmanager
def connected(settings: Settings, *, take_over: bool = False) -> Iterator[tuple[Store, EventLog]]:
    """For a job that writes the store. It fails here, before Spark has spent its seconds starting."""
    with closing(open_store(settings)) as store, closing(open_log(settings)) as log:
        LiveWriter(Home(settings.home), store, log).claim_role(take_over=take_over)
        yield store, log
