"""A generation's movies in memory, without their votes, and the ways of choosing among them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import date
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from reelrank.domain.movies import Movie, final_targets, tidied
from reelrank.domain.titles import normalise
from reelrank.serving.schema.movie_rows import ALL_GENRES
from reelrank.serving.schema.row_keys import row_key

Array = NDArray[Any]

OVERVIEW_START = 400  # characters are kept, which is enough to tell what a movie is about

_NONE = np.empty(0, np.int64)
_EMPTY: list[Any] = []


class Filter(NamedTuple):
    """All of it must hold, in any letter case."""

    genres: tuple[str, ...] = ()
    year_from: int | None = None
    year_to: int | None = None
    tags: tuple[str, ...] = ()
    people: tuple[str, ...] = ()


class MovieFields:
    """What votes do not change, of the movies that have a title. A movie keeps its place, its index in each array."""

    def __init__(self, movies: Iterable[Movie], edited: frozenset[str] = frozenset()) -> None:
        self.movies = [_compact(movie) for movie in movies if movie.title]
        self.edited = edited  # the ids of those that have changed or joined since they were loaded
        self.places = {movie.movie_id: place for place, movie in enumerate(self.movies)}
        self.years = np.array([movie.year for movie in self.movies], np.float32)  # an unknown one is NaN
        self.is_listed = np.array([movie.is_listed for movie in self.movies], bool)
        unlisted = [self.movies[place] for place in np.flatnonzero(~self.is_listed)]
        self.hidden = {movie.movie_id for movie in unlisted if movie.hidden and not movie.merged_into}
        self.merged_into = final_targets({movie.movie_id: movie.merged_into for movie in unlisted if movie.merged_into})
        self.merged_from: defaultdict[str, list[str]] = defaultdict(list)
        for movie_id, target in self.merged_into.items():
            self.merged_from[target].append(movie_id)
        self.by_genre = self._places_by(lambda movie: movie.genres)
        self.genres = sorted(self.by_genre.keys() - {ALL_GENRES})
        # Ties fall in the order of the store's ranking keys.
        key_ids = [row_key(movie.key_id) for movie in self.movies]
        self.sorted_key_ids = sorted(key_ids)
        self.key_ranks = np.argsort(np.array(sorted(range(len(key_ids)), key=key_ids.__getitem__), np.int64))

    @cached_property
    def by_tag(self) -> dict[str, Array]:
        return self._places_by(lambda movie: (one.tag.lower() for one in movie.all_tags()))

    @cached_property
    def by_person(self) -> dict[str, Array]:
        plain = cache(normalise)
        return self._places_by(lambda movie: map(plain, (*movie.directors, *movie.cast)))

    @cached_property
    def release_days(self) -> Array:
        """As ordinals: the first of January if only the year is known, and 0 if neither is."""
        dates = (movie.release_date or (movie.year and f"{movie.year:04d}-01-01") for movie in self.movies)
        return np.array([date.fromisoformat(day).toordinal() if day else 0 for day in dates], np.int64)

    def find_genre(self, name: str) -> str | None:
        """The genre as the catalogue spells it, whatever the letter case of `name`."""
        if name == ALL_GENRES or name in self.by_genre:
            return name
        return next((one for one in (ALL_GENRES, *self.genres) if one.casefold() == name.strip().casefold()), None)

    def passing(self, wanted: Filter) -> Array:
        """A mask of places, not to be changed. If every listed movie passes, it may be `is_listed` itself."""
        genres = (self.find_genre(genre) for genre in wanted.genres)
        groups = [self.by_genre.get(genre or "", _NONE) for genre in genres if genre != ALL_GENRES]
        groups += [self.by_tag.get(tidied(tag).lower(), _NONE) for tag in wanted.tags]
        groups += [self.by_person.get(normalise(person), _NONE) for person in wanted.people]
        passes = self.is_listed
        for places in groups:
            is_among = np.zeros_like(passes)
            is_among[places] = True
            passes = passes & is_among
        if wanted.year_from is not None:
            passes = passes & (self.years >= wanted.year_from)
        if wanted.year_to is not None:
            passes = passes & (self.years <= wanted.year_to)
        return passes

    def _places_by(self, names_of: Callable[[Movie], Iterable[str]]) -> dict[str, Array]:
        found = defaultdict(list)
        for place in np.flatnonzero(self.is_listed).tolist():
            for name in set(names_of(self.movies[place])):
                found[name].append(place)
        return {name: np.array(places) for name, places in found.items()}

    def get(self, movie_id: str) -> Movie | None:
        return None if (place := self.places.get(movie_id)) is None else self.movies[place]

    def changed(self, movies: Iterable[Movie]) -> "MovieFields":
        latest = {movie.movie_id: _compact(movie) for movie in movies if movie.title}
        if not (news := {movie_id: movie for movie_id, movie in latest.items() if movie != self.get(movie_id)}):
            return self
        everything = dict(zip(self.places, self.movies, strict=True)) | news
        return MovieFields(everything.values(), self.edited.union(news))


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
