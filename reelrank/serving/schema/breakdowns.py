"""A movie's votes by segment: a row `field:::movie`, with a histogram for each of the field's values that has votes.

The rows are exact, however few the votes, so a reader must leave the small segments out.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from reelrank.domain.standing import Segment
from reelrank.serving.schema.generation import TableName, Tables
from reelrank.serving.schema.movie_rows import Histogram
from reelrank.serving.schema.row_keys import key_parts, key_prefix, row_key

Breakdown = dict[str, Histogram]  # by segment

_decode = msgspec.msgpack.Decoder(Breakdown).decode
_encode = msgspec.msgpack.Encoder(order="deterministic").encode


class BreakdownChanges:
    """The votes that one step adds to segments, and takes from them."""

    def __init__(self) -> None:
        self._changes: defaultdict[tuple[str, str], list[tuple[str, int, int]]] = defaultdict(list)

    def add(self, segments: Sequence[Segment], movie_id: str, steps: int, votes: int) -> None:
        for field, value in segments:
            self._changes[field, movie_id].append((value, steps, votes))

    def rows(self, tables: Tables) -> dict[bytes, bytes]:
        """Those that differ from the stored ones. An empty one is a row that should not exist."""
        changes = {row_key(*parts): own for parts, own in self._changes.items()}
        stored, levels, rows = tables[TableName.BREAKDOWNS].get_many(changes), tables.generation.scale.levels, {}
        for key, own in changes.items():
            breakdown = _decode(before) if (before := stored.get(key, b"")) else {}
            for value, steps, votes in own:
                histogram = breakdown.get(value) or breakdown.setdefault(value, [0] * levels)
                histogram[steps] += votes
                if not any(histogram):
                    del breakdown[value]
            if (after := _encode(breakdown) if breakdown else b"") != before:
                rows[key] = after
        return rows


def breakdown_rows(
    movie_ids: Sequence[str], segments: Sequence[Segment], levels: int, *columns: NDArray[Any]
) -> dict[bytes, bytes]:
    """`segments` are in order. The columns are indexes into `movie_ids` and into `segments`, steps, and votes."""
    movies, numbers, steps, votes = columns
    cells, cell_of_row = np.unique(movies.astype(np.int64) * len(segments) + numbers, return_inverse=True)
    matrix = np.zeros((len(cells), levels), np.int64)
    matrix[cell_of_row, steps] = votes
    movies, numbers = np.divmod(cells, len(segments))
    fields, values = (np.array(column, object) for column in zip(*segments, strict=True))
    field_numbers = np.unique(fields, return_inverse=True)[1][numbers]
    starts = np.flatnonzero(np.diff(movies, prepend=-1) | np.diff(field_numbers, prepend=-1))
    keys = map(row_key, fields[numbers[starts]], map(movie_ids.__getitem__, movies[starts].tolist()))
    names, histograms, spans = values[numbers].tolist(), matrix.tolist(), pairwise([*starts.tolist(), len(cells)])
    breakdowns = (dict(zip(names[start:end], histograms[start:end], strict=True)) for start, end in spans)
    return dict(zip(keys, map(_encode, breakdowns), strict=True))


def read_breakdowns(tables: Tables, field: str, movie_ids: Collection[str]) -> dict[str, Breakdown]:
    """One for every id."""
    keys = {movie_id: row_key(field, movie_id) for movie_id in movie_ids}
    stored = tables[TableName.BREAKDOWNS].get_many(keys.values())
    return {movie_id: _decode(stored[key]) if key in stored else {} for movie_id, key in keys.items()}


def scan_breakdowns(tables: Tables, field: str) -> Iterator[tuple[str, Breakdown]]:
    return ((key_parts(key)[1], _decode(row)) for key, row in tables[TableName.BREAKDOWNS].scan(key_prefix(field)))
