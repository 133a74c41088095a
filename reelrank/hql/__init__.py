"""The Hive tables and views, one .hql file each."""

import re
from collections.abc import Mapping
from importlib.resources import files
from string import Template

# External tables over master data, partitioned by the segments that the manifest names.
MASTER_TABLES = ("events", "catalogue", "quarantine")

# Filled from the SQL database.
COPIED = ("exclusions",)

# Each comes after all that it reads.
DERIVED = (
    "sources",
    "movies",
    "winning_events",
    "user_history",
    "latest_votes",
    "rating_counts",
    "movie_averages",
    "site_average",
    "rankings",
)


def definition(name: str, parameters: Mapping[str, str | int | bool]) -> str:
    """The statement in NAME.hql, with each `${parameter}` as a SQL literal."""
    return _filled(_text(name), parameters)


def over_existing_files(name: str, parameters: Mapping[str, str | int | bool]) -> str:
    """The same, except that a computed table takes the files that an earlier run of its query wrote."""
    return _filled(re.sub(r"(?s)(?<=LOCATION \$\{location\}) AS\n.*", "", _text(name)), parameters)


def literal(value: str | int | bool) -> str:
    if isinstance(value, str):
        return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
    return str(value).upper()


def _text(name: str) -> str:
    return files(__name__).joinpath(f"{name}.hql").read_text(encoding="utf-8")


def _filled(text: str, parameters: Mapping[str, str | int | bool]) -> str:
    return Template(text).substitute({key: literal(value) for key, value in parameters.items()})
