"""What several commands need."""

import json
from typing import Any

import click

from reelrank.domain.settings import Settings, load_settings

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON value.")


def current_settings(**flags: Any) -> Settings:
    return load_settings(home=click.get_current_context().obj, **flags)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, default=str))
