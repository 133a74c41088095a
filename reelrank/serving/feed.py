"""The feed of changes: a pass over every movie, and the movies that each step has changed since the pass began.

The steps only name the movies. Their figures are read afterwards, so a repeat never takes a reader back in time.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from reelrank.domain.scores import displayed
from reelrank.serving.cursors import decode_cursor, encode_cursor
from reelrank.serving.schema.former_movies import Former, generation_number, read_former_movies
from reelrank.serving.schema.generation import Head, TableName, Tables
from reelrank.serving.schema.movie_rows import read_counts, read_movies
from reelrank.serving.schema.row_keys import key_parts, row_key
from reelrank.serving.schema.step_changes import read_changes


class Change(msgspec.Struct, gc=False):
    """A movie as it is now. `score` is the weighted score. One that is hidden, merged or gone is not `listed`."""

    movie_id: str
    count: int = 0
    average: float | None = None
    score: float | None = None
    listed: bool = False


class ChangePage(msgspec.Struct):
    """Send `next` as `cursor`, and keep it. No results means that you have caught up."""

    results: list[Change]
    next: str


class _Stretch(NamedTuple):
    """Steps that changed more movies than a page holds."""

    through: list[int]
    movie_id: str  # the last that was given


class _Cursor(msgspec.Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    generation: int  # in which the latest pass began
    steps: list[int]  # each shard's last one that the reader has, for the movies that the pass has given
    former: Former | None  # the last that the pass gave, until it has given all; it gives these first
    movie_id: str | None  # likewise
    stretch: _Stretch | None = None


def read_feed(tables: Tables, heads: Sequence[Head], cursor: str, limit: int) -> ChangePage:
    """Raises `BadCursor`."""
    start = _Cursor(generation_number(tables.generation.id), [head.finished_step for head in heads], None, "")
    place = decode_cursor(cursor, _Cursor) if cursor else start
    while True:
        stepped = _after_steps(tables, place, start, limit)
        movie_ids, place = stepped or ([], place)
        if not movie_ids:
            movie_ids, place = _further_in_pass(tables, place, limit)
        if movie_ids or (stepped and place.steps == start.steps):
            return ChangePage(_as_served(tables, movie_ids), encode_cursor(place))
        if not stepped:  # only now that its pass is over, so that no run of large steps keeps the last movies from it
            place = replace(start, former=Former(place.generation, ""))


def _after_steps(tables: Tables, place: _Cursor, now: _Cursor, limit: int) -> tuple[list[str], _Cursor] | None:
    """None if the steps no longer tell what has changed."""
    through, last = place.stretch or (now.steps, "")
    if place.generation != now.generation or not _in_order(place.steps, through, now.steps):
        return None
    if through == place.steps:
        return [], replace(place, stretch=None)
    if (changes := read_changes(tables, place.steps, through)) is None:
        return None
    movie_ids = sorted(movie_id for movie_id in changes[0] if movie_id > last and _is_passed(place, movie_id))
    if len(movie_ids) > limit:
        return movie_ids[:limit], replace(place, stretch=_Stretch(through, movie_ids[limit - 1]))
    return movie_ids, replace(place, steps=through, stretch=None)


def _in_order(*steps: list[int]) -> bool:
    is_alike = len(set(map(len, steps))) == 1
    return is_alike and all(0 <= first <= second <= third for first, second, third in zip(*steps, strict=True))


def _is_passed(place: _Cursor, movie_id: str) -> bool:
    return place.movie_id is None or row_key(movie_id) <= row_key(place.movie_id)


def _further_in_pass(tables: Tables, place: _Cursor, limit: int) -> tuple[list[str], _Cursor]:
    """No ids once it is over."""
    if place.former and (formers := read_former_movies(tables.store, place.former, limit)):
        return [former.movie_id for former in formers], replace(place, former=formers[-1])
    if place.movie_id is None:
        return [], replace(place, former=None)
    rows = tables[TableName.MOVIES].page(b"", row_key(place.movie_id) or None, False, limit)
    movie_ids = [key_parts(key)[0] for key, _ in rows]
    return movie_ids, replace(place, former=None, movie_id=movie_ids[-1] if len(rows) == limit else None)


def _as_served(tables: Tables, movie_ids: Sequence[str]) -> list[Change]:
    if not movie_ids:
        return []
    listed = [movie_id for movie_id, movie in read_movies(tables, movie_ids).items() if movie.is_listed]
    changes = {movie_id: Change(movie_id) for movie_id in movie_ids}
    for movie_id, counts in read_counts(tables, listed).items():
        change = changes[movie_id]
        change.listed = True
        if scores := counts.scores:
            change.count = scores.count
            change.average, change.score = displayed(scores.average_micro), displayed(scores.weighted_micro)
    return list(changes.values())
