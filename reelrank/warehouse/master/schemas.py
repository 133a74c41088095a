"""The ORC schemas of master data. Released files must stay readable: add columns, never change one."""

import pyarrow as pa

# Where a row came from: the load's number, then a file's index in that load and the line,
# or the log's partition and the offset.
_ORIGIN = [("load", pa.int32()), ("source", pa.int32()), ("position", pa.int64())]

EVENTS = pa.schema(
    [
        ("user_id", pa.string()),
        ("movie_id", pa.string()),
        ("type", pa.int8()),
        ("steps", pa.int8()),  # above the scale's minimum; null unless a rating
        ("time_ms", pa.int64()),
        ("received_ms", pa.int64()),
        ("kind", pa.string()),
        ("show", pa.string()),
        *_ORIGIN,
    ]
)

# A row states some of a movie's fields; null is "not stated". Without a movie id it applies by IMDb id,
# or else by TMDB id.
CATALOGUE = pa.schema(
    [
        ("movie_id", pa.string()),
        ("imdb_id", pa.string()),
        ("tmdb_id", pa.string()),
        ("title", pa.string()),
        ("other_titles", pa.list_(pa.string())),
        ("year", pa.int32()),
        ("genres", pa.list_(pa.string())),
        ("overview", pa.string()),
        ("runtime", pa.int32()),
        ("looked_up", pa.bool_()),  # true if enrichment found it, null if a file said it
        *_ORIGIN,
        ("release_date", pa.string()),
        ("poster_url", pa.string()),
        *((name, pa.list_(pa.string())) for name in ("directors", "cast", "tags")),
        ("type", pa.string()),
        ("original_title", pa.string()),
        ("titles", pa.map_(pa.string(), pa.string())),
        ("attributes", pa.string()),  # a JSON object, since ORC has no column for values of several types
    ]
)

MOVIE_EDITS = pa.schema(
    [*((name, pa.string()) for name in ("movie_id", "field", "value", "editor")), ("time_ms", pa.int64()), *_ORIGIN]
)

USER_BANS = pa.schema([("user_id", pa.string()), ("banned", pa.bool_()), ("time_ms", pa.int64()), *_ORIGIN])

USER_TAGS = pa.schema(
    [
        *((name, pa.string()) for name in ("user_id", "movie_id", "tag")),
        ("removed", pa.bool_()),
        ("time_ms", pa.int64()),
        *_ORIGIN,
    ]
)

PROFILE_FIELDS = ("age", "gender", "occupation", "zip_code", "country")

# As in the catalogue, null is "not stated".
USER_PROFILES = pa.schema(
    [
        ("user_id", pa.string()),
        *((name, pa.int32() if name == "age" else pa.string()) for name in PROFILE_FIELDS),
        ("other", pa.map_(pa.string(), pa.string())),
        ("time_ms", pa.int64()),
        *_ORIGIN,
        ("changes", pa.map_(pa.string(), pa.string())),  # of an event, which has no other column; the values are JSON
    ]
)

QUARANTINE = pa.schema(
    [
        ("subject", pa.string()),  # what the row should have been: ratings, watches, movies, links
        ("reason", pa.string()),
        ("detail", pa.string()),
        ("raw", pa.string()),
        ("cells", pa.string()),  # a JSON object of the fields that the reader found in it, as text
        *_ORIGIN,
    ]
)

SCHEMAS = {
    "events": EVENTS,
    "catalogue": CATALOGUE,
    "quarantine": QUARANTINE,
    "movie_edits": MOVIE_EDITS,
    "user_bans": USER_BANS,
    "user_tags": USER_TAGS,
    "user_profiles": USER_PROFILES,
}
USER_TABLES = ("events", "user_bans", "user_tags", "user_profiles")  # each row belongs to its `user_id`


def conform(rows: pa.Table, schema: pa.Schema, **constants: int) -> pa.Table:
    """`rows` in `schema`. A column that it lacks is filled with its constant, or else with nulls."""
    if unknown := set(rows.column_names) - set(schema.names):
        raise ValueError(f"not columns of master data: {sorted(unknown)}")
    columns = [
        rows[field.name].cast(field.type)
        if field.name in rows.column_names
        else pa.repeat(pa.scalar(constants.get(field.name), field.type), len(rows))
        for field in schema
    ]
    return pa.Table.from_arrays(columns, schema=schema)
