"""A generation's movies in memory, without their votes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from datetime import date
from functools import lru_cache
from itertools import count
from typing import Any

import numpy as np
from msgspec.structs import replace

from reelrank.domain.attributes import Kind
from reelrank.domain.movies import Movie, final_targets
from reelrank.serving.catalogue.columns import EMPTY_LIST, NO_COLUMNS, Array, Column, Holders, changed_columns
from reelrank.serving.schema.movie_rows import ALL_GENRES
from reelrank.serving.schema.row_keys import row_key

OVERVIEW_START = 1024  # characters are kept. Few have more, and are then read from the store at each request

_EMPTY: list[Any] = []


class MovieFields:
    """What votes do not change, of the movies that have a title. A movie keeps its place, its index in each array.

    It never changes. An edit makes another, which reads only the edited movies and shares what it can.
    """

    def __init__(self, movies: Iterable[Movie]) -> None:
        self.movies: list[Movie] = []
        self.places: dict[str, int] = {}
        self.edited = frozenset[str]()  # the ids of those that have changed or joined since they were loaded
        self.years: Array = np.empty(0, np.float32)  # an unknown one is NaN
        self.release_days: Array = np.empty(0, np.int64)
        self.is_listed: Array = np.empty(0, bool)
        self.is_ranked: Array = np.empty(0, bool)
        self.columns, self._key_ids = NO_COLUMNS, Column()
        self._unlisted: dict[str, Movie] = {}
        self._take({movie.movie_id: _compact(movie) for movie in movies if movie.title})

    def changed(self, movies: Iterable[Movie]) -> "MovieFields":
        latest = {movie.movie_id: _compact(movie) for movie in movies if movie.title}
        if not (news := {key: movie for key, movie in latest.items() if movie.differs_from(self.get(key))}):
            return self
        fields: MovieFields = copy(self)
        fields.edited = self.edited.union(news)
        fields._take(news)
        return fields

    def get(self, movie_id: str) -> Movie | None:
        return None if (place := self.places.get(movie_id)) is None else self.movies[place]

    def find_genre(self, name: str) -> str | None:
        """The genre as the catalogue spells it, whatever the letter case of `name`."""
        spellings = self.genre_spellings.get(name.strip().casefold(), [])
        return name if name in spellings else next(iter(spellings), None)

    def choices(self, name: str, kind: Kind) -> Iterator[Any]:
        """The values that listed movies have under that name, in order."""
        for value, places in self.columns.get(name, {}).get(kind, Column()).groups():
            if value != EMPTY_LIST and (self.is_listed[places[0]] or self.is_listed[places].any()):
                yield value

    def with_merged(self, passes: Array) -> Array:
        """That mask, and the movies that were merged into one of its own."""
        passes, places = passes.copy(), self.places
        for movie_id, target in self.merged_into.items():
            passes[places[movie_id]] = target in places and passes[places[target]]
        return passes

    def _take(self, news: Mapping[str, Movie]) -> None:
        """It replaces each list and array, since the fields that it was copied from still have them."""
        if added := [movie_id for movie_id in news if movie_id not in self.places]:
            self.places = self.places | dict(zip(added, count(len(self.movies))))
        after = {self.places[movie_id]: movie for movie_id, movie in news.items()}
        before = {place: self.movies[place] for place in after if place < len(self.movies)}
        self.movies = self.movies + [news[movie_id] for movie_id in added]
        for place in before:
            self.movies[place] = after[place]
        places = np.fromiter(after, np.intp)

        def updated(array: Array, values: list[Any]) -> Array:
            array = np.pad(array, (0, len(added)))
            array[places] = np.array(values, array.dtype)
            return array

        self.years = updated(self.years, [movie.year for movie in news.values()])
        self.release_days = updated(self.release_days, list(map(_release_day, news.values())))
        self.is_listed = updated(self.is_listed, [movie.is_listed for movie in news.values()])
        self.is_ranked = updated(self.is_ranked, [movie.is_ranked for movie in news.values()])
        (is_changed := np.zeros(len(self.movies), bool))[places] = True
        self.columns = changed_columns(self.columns, is_changed, before, after)
        if (key_ids := _by_key_id(after)) != _by_key_id(before) or not self.movies:
            self._order_ties(self._key_ids.changed(is_changed, key_ids))
        self._follow_merges(self._unlisted | dict(news))
        self.genres = [genre for genre in self.choices("genre", "list") if genre != ALL_GENRES]
        self.genre_spellings: dict[str, list[str]] = {}
        for genre in self.genres:
            self.genre_spellings.setdefault(genre.casefold(), []).append(genre)

    def _order_ties(self, key_ids: Column) -> None:
        """They fall in the order of the store's ranking keys."""
        self._key_ids, self.sorted_key_ids = key_ids, key_ids.each_value()
        self.key_ranks = np.empty(len(self.movies), np.int64)
        self.key_ranks[key_ids.places] = np.arange(len(self.movies))

    def _follow_merges(self, movies: Mapping[str, Movie]) -> None:
        self._unlisted = unlisted = {movie_id: movie for movie_id, movie in movies.items() if not movie.is_listed}
        self.hidden = {key for key, movie in unlisted.items() if movie.hidden and not movie.merged_into}
        self.merged_into = final_targets({key: one.merged_into for key, one in unlisted.items() if one.merged_into})
        self.merged_from: defaultdict[str, list[str]] = defaultdict(list)
        for movie_id, target in self.merged_into.items():
            self.merged_from[target].append(movie_id)


def _by_key_id(movies: Mapping[int, Movie]) -> Holders:
    found = defaultdict(list)
    for place, movie in movies.items():
        found[row_key(movie.key_id)].append(place)
    return found


def _release_day(movie: Movie) -> int:
    """As an ordinal: the first of January if only the year is known, and 0 if neither is."""
    if movie.release_date:
        return date.fromisoformat(movie.release_date).toordinal()
    return date(movie.year, 1, 1).toordinal() if movie.year else 0


def _compact(movie: Movie) -> Movie:
    """Most of a movie's lists are empty or like another's, and would otherwise take half of its memory."""
    return replace(
        movie,
        overview=movie.overview and movie.overview[:OVERVIEW_START],
        genres=_shared(*movie.genres),
        other_titles=movie.other_titles or _EMPTY,
        directors=movie.directors or _EMPTY,
        cast=movie.cast or _EMPTY,
        tags=movie.tags or _EMPTY,
        user_tags=movie.user_tags or _EMPTY,
    )


@lru_cache(maxsize=4096)
def _shared(*names: str) -> list[str]:
    return list(names)
