"""A generation's movies in memory, as arrays: what no order of keys in the store can answer quickly."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from reelrank.domain.movies import Movie, final_targets
from reelrank.serving.generation import Generation, RankBy
from reelrank.serving.keys import row_key
from reelrank.serving.rows import ALL_GENRES, Histogram, Scores, total_and_weighted

Array = NDArray[Any]


class MovieFields:
    """What votes do not change, of the movies that have a title. A movie keeps its place, its index in each array."""

    def __init__(self, movies: Iterable[Movie], edited: frozenset[str] = frozenset()) -> None:
        self.movies = [_without_overview(movie) for movie in movies if movie.title]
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
        by_genre = defaultdict(list)
        for place in np.flatnonzero(self.is_listed).tolist():
            for genre in set(self.movies[place].genres):
                by_genre[genre].append(place)
        self.by_genre = {genre: np.array(places) for genre, places in by_genre.items()}
        self.genres = sorted(self.by_genre.keys() - {ALL_GENRES})
        # Ties fall in the order of the store's ranking keys.
        key_ids = [row_key(movie.key_id) for movie in self.movies]
        self.sorted_key_ids = sorted(key_ids)
        self.key_ranks = np.argsort(np.array(sorted(range(len(key_ids)), key=key_ids.__getitem__), np.int64))

    def get(self, movie_id: str) -> Movie | None:
        return None if (place := self.places.get(movie_id)) is None else self.movies[place]

    def changed(self, movies: Iterable[Movie]) -> "MovieFields":
        latest = {movie.movie_id: _without_overview(movie) for movie in movies if movie.title}
        if not (news := {movie_id: movie for movie_id, movie in latest.items() if movie != self.get(movie_id)}):
            return self
        everything = dict(zip(self.places, self.movies, strict=True)) | news
        return MovieFields(everything.values(), self.edited.union(news))


def _without_overview(movie: Movie) -> Movie:
    return replace(movie, overview=None) if movie.overview else movie


class _Ranking(NamedTuple):
    """From the worst up."""

    places: Array
    keys: Array  # the score and then the rank of the key id, as one number
    counts: Array


class MovieTable:
    """The fields and the counts at one moment. It never changes, so threads share it."""

    def __init__(self, generation: Generation, fields: MovieFields, histograms: Array) -> None:
        self.generation, self.fields, self.histograms = generation, fields, histograms
        self.counts = histograms.sum(axis=1, dtype=np.int64)
        steps = histograms @ np.arange(generation.scale.levels)
        counts = np.maximum(self.counts, 1)
        total, self._weighted = total_and_weighted(counts, steps, generation)
        self._averages = total // counts
        self._rankings: dict[tuple[RankBy, str], _Ranking] = {}

    @classmethod
    def without_votes(cls, generation: Generation, fields: MovieFields) -> "MovieTable":
        return cls(generation, fields, np.zeros((len(fields.movies), generation.scale.levels), np.int32))

    def changed(self, histograms: Mapping[str, Histogram], movies: Iterable[Movie] = ()) -> "MovieTable":
        fields = self.fields.changed(movies)
        counted = np.pad(self.histograms, ((0, len(fields.movies) - len(self.histograms)), (0, 0)))
        if known := {fields.places[key]: histogram for key, histogram in histograms.items() if key in fields.places}:
            counted[list(known)] = list(known.values())
        return MovieTable(self.generation, fields, counted)

    def ranked(
        self, genre: str, by: RankBy, min_votes: int, limit: int, *, reverse: bool, after: tuple[int, bytes] | None
    ) -> list[tuple[Movie, Scores]]:
        """As a scan of the store's ranking would find them, from just past the score and key id `after`."""
        if genre != ALL_GENRES and genre not in self.fields.by_genre:
            return []
        ranking, part = self._ranking(by, genre), slice(None)
        if after:
            rank = (bisect_left if reverse else bisect_right)(self.fields.sorted_key_ids, after[1])
            cut = np.searchsorted(ranking.keys, after[0] * len(self.counts) + rank)
            part = slice(cut) if reverse else slice(cut, None)
        passing = np.flatnonzero(ranking.counts[part] >= min_votes)
        places = ranking.places[part][passing[: -limit - 1 : -1] if reverse else passing[:limit]]
        scores = map(Scores, *(column[places].tolist() for column in (self.counts, self._averages, self._weighted)))
        return list(zip(map(self.fields.movies.__getitem__, places.tolist()), scores, strict=True))

    def place_of(self, movie_id: str, genre: str) -> int | None:
        """By weighted score, from 1. None if it is not in that ranking."""
        if movie_id not in self.fields.places or (genre != ALL_GENRES and genre not in self.fields.by_genre):
            return None
        places = self._ranking("weighted", genre).places
        found = np.flatnonzero(places == self.fields.places[movie_id])
        return len(places) - int(found[0]) if len(found) else None

    def _ranking(self, by: RankBy, genre: str) -> _Ranking:
        if (by, genre) not in self._rankings:
            places = np.flatnonzero(self.fields.is_listed) if genre == ALL_GENRES else self.fields.by_genre[genre]
            places = places[self.counts[places] > 0]
            scores = (self._averages if by == "average" else self._weighted)[places]
            keys = scores * len(self.counts) + self.fields.key_ranks[places]
            order = np.argsort(keys)
            self._rankings[by, genre] = _Ranking(places[order], keys[order], self.counts[places[order]])
        return self._rankings[by, genre]
