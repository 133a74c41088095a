"""The Hive tables and views, one .hql file each. README.md, beside this file, says how to read them."""

from importlib.resources import files
from string import Template

Parameters = dict[str, str | int | bool]

FOLDER = files(__name__)

# External tables over master data, partitioned by the segments that the manifest names.
MASTER_TABLES = ("events", "catalogue", "quarantine", "movie_edits", "user_bans", "user_tags", "user_profiles")

# The driver writes their files.
COPIED = ("exclusions", "movie_aliases", "load_files")

# Each comes after all that it reads. MOVIES and COUNTS read nothing of each other.
MASTER_DATA = (*MASTER_TABLES, *COPIED, "sources", "profile_fields", "users")
VOTES = (
    "latest_bans",
    "dated_events",
    "versioned_events",
    "latest_marks",
    "user_history",
    "winning_events",
    "latest_votes",
    "marked_events",
    "excluded_ratings",
)
SEGMENTS = ("user_segments", "segments")
MOVIES = ("catalogue_fields", "tag_counts", "movie_states", "movies")
COUNTS = ("vote_counts", "rating_counts", "movie_months", "movie_days", "segment_counts", "left_out_counts")
RANKINGS = ("site_average", "movie_scores", "movie_averages", "rankings")

_STAGES = {
    "1_master_data": MASTER_DATA,
    "2_votes": (*VOTES, *SEGMENTS),
    "3_movies": MOVIES,
    "4_counts": COUNTS,
    "5_rankings": RANKINGS,
}
PATHS = {name: f"{stage}/{name}.hql" for stage, names in _STAGES.items() for name in names}
NAMES = tuple(PATHS)


def definition(name: str, parameters: Parameters) -> str:
    """The statement in NAME.hql, with each `${parameter}` as a SQL literal."""
    return _template(name).substitute({key: literal(value) for key, value in parameters.items()})


def is_view(name: str) -> bool:
    return "location" not in _template(name).get_identifiers()


def is_derived_table(name: str) -> bool:
    """Whether each batch gives it new files."""
    return name not in MASTER_TABLES and not is_view(name)


def literal(value: str | int | bool) -> str:
    if isinstance(value, str):
        return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
    return str(value).upper()


def _template(name: str) -> Template:
    return Template(FOLDER.joinpath(PATHS[name]).read_text(encoding="utf-8"))
