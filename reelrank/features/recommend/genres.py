"""Movies' genres as vectors, for asking how alike two movies are."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from reelrank.features.recommend.history import Array

_MAX_GENRES = 32


def genre_table(genres: Sequence[Sequence[str]]) -> Array:
    """Whether each movie (rows) has each of the commonest genres (columns)."""
    counts = Counter(genre for own in genres for genre in own)
    columns = {name: column for column, name in enumerate(sorted(dict(counts.most_common(_MAX_GENRES))))}
    table = np.zeros((len(genres), max(len(columns), 1)), bool)
    cells = [row * table.shape[1] + columns[name] for row, own in enumerate(genres) for name in own if name in columns]
    table.reshape(-1)[cells] = True
    return table


def unit_rows(table: Array) -> Array:
    rows: Array = (table / np.maximum(np.linalg.norm(table, axis=1, keepdims=True), 1e-9)).astype(np.float32)
    return rows


def kinds(table: Array) -> Array:
    """Rows of length 1 in which a rare genre counts for more: two westerns are more alike than two dramas."""
    return unit_rows(table * np.log(1 + len(table) / (1 + table.sum(axis=0))))
