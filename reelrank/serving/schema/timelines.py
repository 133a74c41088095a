"""A movie's votes by month, and by recent day. A vote belongs to the UTC day of its winning event.

Each is one row of 32-bit triples in order: the period's first day since 1970, its votes, and the sum of their steps.
"""

from array import array
from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reelrank.domain.times import as_date
from reelrank.serving.schema.generation import TableName, Tables
from reelrank.serving.schema.row_keys import key_parts, key_prefix, row_key

RECENT_DAYS = 60

Moves = Mapping[int, tuple[int, int]]  # by day: the change in its votes, and in their steps

_MONTHS, _DAYS = key_prefix("months"), key_prefix("days")


class Timeline(NamedTuple):
    months: bytes = b""
    days: bytes = b""  # from the generation's `first_day` on

    def moved(self, moves: Moves, first_day: int) -> "Timeline":
        months, days = array("I", self.months), array("I", self.days)
        for day, change in moves.items():
            _add(months, month_start(day), *change)
            if day >= first_day:
                _add(days, day, *change)
        return Timeline(months.tobytes(), days.tobytes())

    def rows(self, movie_id: str) -> dict[bytes, bytes]:
        """An empty one is a row that should not exist."""
        months, days = _keys(movie_id)
        return {months: self.months, days: self.days}


def timelines_of(
    movies: NDArray[Any], months: NDArray[Any], days: NDArray[Any], votes: NDArray[Any], steps: NDArray[Any]
) -> Iterator[Timeline]:
    """Of the movies numbered 0, 1 and so on. The columns are sorted by movie and time, and a day may be -1."""

    def split(owners: NDArray[Any], *columns: NDArray[Any]) -> Iterator[bytes]:
        cells, bounds = np.column_stack(columns).astype(np.uint32), np.searchsorted(owners, range(movies[-1] + 2))
        return (cells[start:end].tobytes() for start, end in pairwise(bounds.tolist()))

    starts, is_day = np.flatnonzero(np.diff(months, prepend=-1) | np.diff(movies, prepend=-1)), days >= 0
    by_month = split(movies[starts], months[starts], np.add.reduceat(votes, starts), np.add.reduceat(steps, starts))
    return map(Timeline, by_month, split(*(column[is_day] for column in (movies, days, votes, steps))))


def triples(row: bytes) -> NDArray[np.uint32]:
    return np.frombuffer(row, np.uint32).reshape(-1, 3)


@lru_cache(maxsize=1 << 15)
def month_start(day: int) -> int:
    return day - as_date(day).day + 1


def read_timelines(tables: Tables, movie_ids: Collection[str]) -> dict[str, Timeline]:
    keys = {movie_id: _keys(movie_id) for movie_id in movie_ids}
    stored = tables[TableName.TIMELINES].get_many([key for own in keys.values() for key in own])
    return {key: Timeline(stored.get(months, b""), stored.get(days, b"")) for key, (months, days) in keys.items()}


def scan_days(tables: Tables) -> Iterator[tuple[str, bytes]]:
    rows = tables[TableName.TIMELINES].scan(_DAYS)
    return ((key_parts(key)[1], row) for key, row in rows)


def _keys(movie_id: str) -> tuple[bytes, bytes]:
    return _MONTHS + (key := row_key(movie_id)), _DAYS + key


def _add(cells: "array[int]", period: int, votes: int, steps: int) -> None:
    start = 3 * bisect_left(cells[::3], period)
    end = start + 3 * (start < len(cells) and cells[start] == period)
    if end > start:
        votes, steps = votes + cells[start + 1], steps + cells[start + 2]
    # Below zero only in a plan that read a half-written step, and that will lose its swap.
    cells[start:end] = array("I", [period, votes, max(steps, 0)] if votes > 0 else [])
