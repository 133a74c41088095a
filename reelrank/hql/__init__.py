"""The Hive tables and views, one .hql file each."""

import re
from importlib.resources import files
from string import Template

Parameters = dict[str, str | int | bool]

# External tables over master data, partitioned by the segments that the manifest names.
MASTER_TABLES = ("events", "catalogue", "quarantine")

# Filled from the SQL database.
COPIED = ("exclusions",)

# Each comes after all that it reads.
DERIVED = (
    "sources",
    "movies",
    "marked_events",
    "winning_events",
    "user_history",
    "latest_votes",
    "rating_counts",
    "movie_averages",
    "site_average",
    "rankings",
)


def text(name: str) -> str:
    return files(__name__).joinpath(f"{name}.hql").read_text(encoding="utf-8")


def definition(name: str, parameters: Parameters) -> str:
    """The statement in NAME.hql, with each `${parameter}` as a SQL literal."""
    return _filled(text(name), parameters)


def over_existing_files(name: str, parameters: Parameters) -> str:
    """The same, except that a computed table takes the files that an earlier run of its query wrote."""
    return _filled(re.sub(r"(?s)(?<=LOCATION \$\{location\}) AS\n.*", "", text(name)), parameters)


def literal(value: str | int | bool) -> str:
    if isinstance(value, str):
        return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
    return str(value).upper()


def _filled(template: str, parameters: Parameters) -> str:
    return Template(template).substitute({key: literal(value) for key, value in parameters.items()})
