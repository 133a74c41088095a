"""A generation's movies in memory, as arrays: what no order of keys in the store can answer quickly."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from reelrank.serving.generation import Generation, RankBy
from reelrank.serving.keys import row_key
from reelrank.serving.rows import ALL_GENRES, Histogram, Movie, Scores, total_and_weighted

Array = NDArray[Any]


class MovieFields:
    """What votes do not change. A movie's place is its index in each array, and new items join at the end."""

    def __init__(self, movies: Iterable[Movie]) -> None:
        self.movies = [replace(movie, overview=None) if movie.overview else movie for movie in movies]
        self.places = {movie.movie_id: place for place, movie in enumerate(self.movies)}
        self.years = np.array([movie.year for movie in self.movies], np.float32)  # an unknown one is NaN
        by_genre = defaultdict(list)
        for place, movie in enumerate(self.movies):
            for genre in set(movie.genres):
                by_genre[genre].append(place)
        self.by_genre = {genre: np.array(places) for genre, places in by_genre.items()}
        # Ties fall in the order of the store's ranking keys.
        key_ids = [row_key(movie.key_id) for movie in self.movies]
        self.sorted_key_ids = sorted(key_ids)
        self.key_ranks = np.argsort(np.array(sorted(range(len(key_ids)), key=key_ids.__getitem__), np.int64))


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

    def changed(self, histograms: Mapping[str, Histogram], new_items: Iterable[Movie]) -> "MovieTable":
        fields = self.fields
        if added := [movie for movie in new_items if movie.movie_id not in fields.places]:
            fields = MovieFields([*fields.movies, *added])
        counted = np.pad(self.histograms, ((0, len(added)), (0, 0)))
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

    def _ranking(self, by: RankBy, genre: str) -> _Ranking:
        if (by, genre) not in self._rankings:
            places = np.arange(len(self.counts)) if genre == ALL_GENRES else self.fields.by_genre[genre]
            places = places[self.counts[places] > 0]
            scores = (self._averages if by == "average" else self._weighted)[places]
            keys = scores * len(self.counts) + self.fields.key_ranks[places]
            order = np.argsort(keys)
            self._rankings[by, genre] = _Ranking(places[order], keys[order], self.counts[places[order]])
        return self._rankings[by, genre]
