"""The Hive tables and views, one .hql file each."""

from importlib.resources import files
from string import Template

Parameters = dict[str, str | int | bool]

# External tables over master data, partitioned by the segments that the manifest names.
MASTER_TABLES = ("events", "catalogue", "quarantine", "movie_edits", "user_bans", "user_tags", "user_profiles")

# Filled by the driver.
COPIED = ("exclusions", "movie_aliases")

# Each comes after all that it reads. Those of movies and those of votes read nothing of each other.
MOVIE_DEFINITIONS = ("catalogue_fields", "tag_counts", "movie_states", "movies")
EVENT_VIEWS = ("latest_bans", "versioned_events", "marked_events", "winning_events")
TIMELINES = ("vote_counts", "movie_months", "movie_days")
VOTE_DEFINITIONS = (*EVENT_VIEWS, "user_history", "latest_votes", *TIMELINES, "rating_counts", "sources")
COMBINED = ("movie_averages", "site_average", "rankings", "users")
DERIVED = (*MOVIE_DEFINITIONS, *VOTE_DEFINITIONS, *COMBINED)
NAMES = frozenset((*MASTER_TABLES, *COPIED, *DERIVED))


def definition(name: str, parameters: Parameters) -> str:
    """The statement in NAME.hql, with each `${parameter}` as a SQL literal."""
    template = Template(files(__name__).joinpath(f"{name}.hql").read_text(encoding="utf-8"))
    return template.substitute({key: literal(value) for key, value in parameters.items()})


def literal(value: str | int | bool) -> str:
    if isinstance(value, str):
        return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
    return str(value).upper()
