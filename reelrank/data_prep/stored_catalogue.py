"""What master data's catalogue files say of each movie, read without Spark."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from reelrank.warehouse.master.manifest import Load
from reelrank.warehouse.master.storage import Storage

LINKS = ("imdb_id", "tmdb_id")
_ORDER = ["load", "source", "position"]
_NOT_FIELDS = {"movie_id", "looked_up", *LINKS, *_ORDER}
_KEYED: dict[str, Callable[[Any], dict[str, Any]]] = {"titles": dict, "attributes": msgspec.json.decode}

Stated = dict[str, Any]  # a movie's id, links and some of its fields, without those that no file gives


def latest_movies(storage: Storage, loads: Sequence[Load], fields: Iterable[str]) -> dict[str, Stated]:
    """By id, as the table `catalogue_fields` gives them: the latest statement wins, field by field."""
    return _latest(_statements(storage, loads, fields))


def titled_movies(storage: Storage, loads: Sequence[Load], fields: Iterable[str] = ()) -> dict[str, Stated]:
    movies = latest_movies(storage, loads, ["title", "year", *fields])
    return {movie_id: movie for movie_id, movie in movies.items() if "title" in movie}


def is_in_force(storage: Storage, loads: Sequence[Load], digest: str) -> bool:
    """Whether loading that file of the catalogue again would change nothing."""
    number, source = max(
        (load.number, index) for load in loads for index, one in enumerate(load.sources) if one.digest == digest
    )
    if not any(load.number > number and load.tallies.keys() & {"movies", "links"} for load in loads):
        return True
    [segment] = (load.segment for load in loads if load.number == number)
    is_its_own = (pc.field("load") == number) & (pc.field("source") == source)
    parts = storage.read_loads("catalogue", [load for load in loads if load.segment == segment])
    own = [part.filter(is_its_own) for part in parts]
    fields = {name for part in own for name in part.column_names if part[name].null_count < len(part)} - _NOT_FIELDS
    stated = _statements(storage, loads, fields)
    return _latest(stated) == _latest(
        stated + [row for row in stated if (row["load"], row["source"]) == (number, source)]
    )


def _statements(storage: Storage, loads: Sequence[Load], fields: Iterable[str]) -> list[Stated]:
    if not (parts := list(storage.read_loads("catalogue", loads, ["movie_id", *LINKS, *fields, *_ORDER]))):
        return []
    rows = pa.concat_tables(parts).sort_by([(name, "ascending") for name in _ORDER])
    return [{name: value for name, value in row.items() if value is not None} for row in rows.to_pylist()]


def _subjects(statements: Sequence[Stated]) -> list[list[str]]:
    """The ids of the movies that each is about."""
    subjects = [[row["movie_id"]] if "movie_id" in row else None for row in statements]
    for link in LINKS:
        linked = {
            key: row[link] for row, keys in zip(statements, subjects, strict=True) if link in row for key in keys or ()
        }
        having: dict[str, list[str]] = {}
        for movie_id, value in linked.items():
            having.setdefault(value, []).append(movie_id)
        subjects = [
            having.get(row[link], []) if keys is None and link in row else keys
            for row, keys in zip(statements, subjects, strict=True)
        ]
    return [keys or [] for keys in subjects]


def _latest(statements: Sequence[Stated]) -> dict[str, Stated]:
    movies: dict[str, Stated] = {}
    for row, keys in zip(statements, _subjects(statements), strict=True):
        for movie_id in keys:
            movie = movies.setdefault(movie_id, {"movie_id": movie_id})
            movie |= row | {name: movie.get(name, {}) | read(row[name]) for name, read in _KEYED.items() if name in row}
    return {key: {name: value for name, value in row.items() if name not in _ORDER} for key, row in movies.items()}
