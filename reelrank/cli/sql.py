import csv
import json
import sys
from collections.abc import Iterable

import click

from reelrank.batch.query import run_query
from reelrank.console import current_settings, json_option


@click.command()
@click.argument("query")
@json_option
def sql(query: str, as_json: bool) -> None:
    """Query the Hive tables, as the last batch left them.

    Prints tab-separated rows under a header. `SHOW TABLES` lists the tables.
    They are read-only, but you can make tables and views of your own.
    """
    with run_query(current_settings(), query) as (columns, rows):
        if as_json:
            _print_array(dict(zip(columns, row, strict=True)) for row in rows)
        else:
            table = csv.writer(sys.stdout, delimiter="\t", lineterminator="\n")
            table.writerow(columns)
            table.writerows(rows)


def _print_array(values: Iterable[object]) -> None:
    """One value at a time, since a result can be larger than memory."""
    sys.stdout.write("[")
    for number, value in enumerate(values):
        sys.stdout.write((",\n" if number else "") + json.dumps(value, default=str))
    sys.stdout.write("]\n")
