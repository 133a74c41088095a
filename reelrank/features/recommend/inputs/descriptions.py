"""How alike movies are by their genres, tags, people, title and overview. It needs no votes and no training."""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
from scipy.sparse import csr_array, vstack

from reelrank.domain.movies import Movie
from reelrank.features.recommend.inputs.history import Array

_TERMS = 1 << 20  # terms are hashed, so there is no vocabulary to keep
_WORD = re.compile(r"[^\W_]{3,}")
_LEADING_CAST = 8
_GENRES_SHARE = 0.4
_UNTOLD = 0.5  # as if each movie had a little more to it, or one shared word would make two bare titles the same
_MAX_GENRES = 32


class Descriptions:
    def __init__(self, movies: list[Movie], earlier: "Descriptions | None" = None) -> None:
        """It reads only the movies that differ from those of `earlier`."""
        self._movies = movies
        known = earlier._movies[: len(movies)] if earlier else []
        is_same = np.zeros(len(movies), bool)
        is_same[: len(known)] = [old is new or old == new for old, new in zip(known, movies, strict=False)]
        counts = _counts([movies[place] for place in np.flatnonzero(~is_same).tolist()])
        if earlier and is_same.any():
            rows = np.where(is_same, np.arange(len(movies)), len(earlier._movies) + np.cumsum(~is_same) - 1)
            counts = csr_array(vstack([earlier._counts, counts]))[rows]
        self._counts: csr_array = counts
        self._kinds = kinds(genre_table([movie.genres for movie in movies]))
        self._terms = _weighted(counts)

    def likeness(self, places: Array, others: Array) -> Array:
        """From 0 to 1, with a row for each of `places` and a column for each of `others`."""
        return _together(
            (self._terms[places] @ self._terms[others].T).toarray(), self._kinds[places] @ self._kinds[others].T
        )

    def likeness_to_all(self, place: int) -> Array:
        return _together(self._terms @ self._terms[[place]].toarray()[0], self._kinds @ self._kinds[place])


def term_vectors(movies: list[Movie]) -> csr_array:
    """A row for each. The product of two says how alike their words are."""
    return _weighted(_counts(movies))


def _together(by_terms: Array, by_genres: Array) -> Array:
    return (1 - _GENRES_SHARE) * by_terms + _GENRES_SHARE * by_genres


def _weighted(counts: csr_array) -> csr_array:
    """Rare terms count for more, but one that only a single movie has can match nothing, and is left out."""
    holders, movies = np.bincount(counts.indices, minlength=_TERMS), counts.shape[0]
    terms = counts[:, holders > 1]
    terms.data *= ((np.log((movies + 1) / holders[holders > 1]) / np.log(movies + 1)) ** 2)[terms.indices]
    terms.data /= np.sqrt(terms.power(2).sum(axis=1) + _UNTOLD).repeat(np.diff(terms.indptr))
    return terms


def _counts(movies: list[Movie]) -> csr_array:
    terms = list(map(_terms, movies))
    starts = np.cumsum([0, *map(len, terms)])
    weights = np.fromiter(chain.from_iterable(own.values() for own in terms), np.float32)
    return csr_array((weights, np.fromiter(chain.from_iterable(terms), np.int32), starts), (len(movies), _TERMS))


def _terms(movie: Movie) -> dict[int, float]:
    words = _WORD.findall(f"{movie.title} {movie.overview or ''}".casefold())
    terms = dict.fromkeys(map(_hashed, words), 1.0)
    if movie.tags or movie.user_tags or movie.cast or movie.directors:
        named = ([one.tag for one in movie.all_tags()], 1.5), (movie.cast[:_LEADING_CAST], 1.5), (movie.directors, 3.0)
        terms |= {_hashed(name.casefold()): weight for names, weight in named for name in names}
    return terms


@lru_cache(maxsize=1 << 14)
def _hashed(term: str) -> int:
    return zlib.crc32(term.encode()) % _TERMS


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
