"""How alike movies are by their genres, year, series, tags, people and overview. It needs no votes."""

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
from reelrank.features.recommend.inputs.series import series

_TERMS = 1 << 20  # terms are hashed, so there is no vocabulary to keep
_OVERVIEW_START = 400  # characters are enough to tell what a movie is about
_WORD = re.compile(r"[^\W_]{3,}")
_LEADING_CAST = 8
_TERMS_SHARE, _GENRES_SHARE, _YEAR_SHARE = 0.5, 0.4, 0.1
_YEARS = 10  # apart, at which little is left of their share
_TELLING_TERMS = 0.2
_SAME_GENRES, _RARE = 0.7, 1 / 8  # a cosine, and a share of the catalogue
_UNTOLD = 0.5  # as if each movie had a little more to it, or one shared word would make two movies the same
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
        self._rarities = rarities(self._kinds)
        self._terms = _weighted(counts)
        self._years = np.array([movie.year or np.nan for movie in movies], np.float32)
        self.series = series([movie.title for movie in movies], self._kinds)

    def likeness(self, places: Array, others: Array) -> tuple[Array, Array]:
        """From 0 to 1, and whether they share enough for a reason. Rows are `places`, and columns `others`."""
        by_terms = (self._terms[places] @ self._terms[others].T).toarray()
        by_terms[self.series[places, None] == self.series[others]] = 1
        own, other = self._kinds[places], self._kinds[others]
        is_telling = (by_terms >= _TELLING_TERMS) | are_of_a_rare_kind(own, other, self._rarities)
        return _together(by_terms, own @ other.T, self._years[places, None] - self._years[others]), is_telling

    def likeness_to_all(self, place: int) -> Array:
        own, cells = np.zeros(self._terms.shape[1], np.float32), slice(*self._terms.indptr[place : place + 2])
        own[self._terms.indices[cells]] = self._terms.data[cells]
        by_terms = self._terms @ own
        return _together(by_terms, self._kinds @ self._kinds[place], self._years - self._years[place])


def _together(by_terms: Array, by_genres: Array, years_apart: Array) -> Array:
    by_year = np.fmax(np.exp(np.abs(years_apart) / -_YEARS), 0)  # 0 if either is unknown
    likeness: Array = _TERMS_SHARE * by_terms + by_genres * _GENRES_SHARE + _YEAR_SHARE * by_year
    return likeness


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
    """A title's words are left out: "Green Room" is not like "Boiler Room"."""
    words = _WORD.findall((movie.overview or "")[:_OVERVIEW_START].casefold())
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


def rarities(kinds: Array) -> Array:
    """Of each genre: minus the log of its share of the movies."""
    logs: Array = np.log((len(kinds) + 1) / (np.count_nonzero(kinds, axis=0) + 1))
    return logs


def are_of_a_rare_kind(kinds: Array, others: Array, rarities: Array) -> Array:
    """Whether two have about the same genres, and few others have those: two westerns do, and two dramas do not."""
    are_rare = ((kinds > 0) * rarities) @ (others > 0).T >= -np.log(_RARE)
    are_alike: Array = are_rare & (kinds @ others.T >= _SAME_GENRES)
    return are_alike
