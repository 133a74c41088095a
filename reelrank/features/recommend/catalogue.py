"""The live catalogue in memory: what may be recommended at all, and what is popular without any model."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from reelrank.domain.times import now_ms
from reelrank.features.recommend.history import Array, strengths_of
from reelrank.features.recommend.refreshed import Refreshed
from reelrank.serving.queries import LiveView
from reelrank.serving.rows import ALL_GENRES

POPULARITY_SECONDS = 1.0
_WATCHERS = 2000


class Filter(NamedTuple):
    genre: str = ALL_GENRES  # in any letter case
    year_from: int | None = None
    year_to: int | None = None


EVERYTHING = Filter()


class Catalogue:
    def __init__(self, view: LiveView) -> None:
        self.generation = view.generation
        self.loaded_ms = now_ms()
        self.movie_ids: list[str] = []
        self.titles: list[str] = []
        years, by_genre = [], defaultdict(list)
        for place, movie in enumerate(view.all_movies()):
            self.movie_ids.append(movie.movie_id)
            self.titles.append(movie.title)
            years.append(movie.year)
            for genre in movie.genres:
                by_genre[genre.casefold()].append(place)
        self.places = {movie_id: place for place, movie_id in enumerate(self.movie_ids)}
        self._years = np.array(years, np.float32)  # an unknown one is NaN, which passes no filter
        self._by_genre = {genre: np.array(places) for genre, places in by_genre.items()}
        self._popularity: Refreshed[tuple[Array, Array]] = Refreshed(POPULARITY_SECONDS)
        self._counted = self._popularity.get(lambda: self._count(view))  # now, in case the store goes down

    def title(self, movie_id: str) -> str:
        return self.titles[self.places[movie_id]]

    def passing(self, wanted: Filter) -> Array | None:
        """A mask of places, or None for all."""
        if wanted == EVERYTHING:
            return None
        genre = wanted.genre.strip().casefold()
        passes = np.full(len(self.movie_ids), genre == ALL_GENRES.casefold())
        passes[self._by_genre.get(genre, [])] = True
        if wanted.year_from is not None:
            passes &= self._years >= wanted.year_from
        if wanted.year_to is not None:
            passes &= self._years <= wanted.year_to
        return passes

    def shared_genres(self, genres: Iterable[str]) -> Array:
        """How many of these each movie has."""
        shared = np.zeros(len(self.movie_ids), np.int32)
        for genre in genres:
            shared[self._by_genre.get(genre.casefold(), [])] += 1
        return shared

    def popular(
        self, view: LiveView | None, passes: Array | None, left_out: Container[str]
    ) -> Iterator[tuple[str, float]]:
        """Ids and scores, best first. Without a view, as they last stood."""
        if view:
            self._counted = self._popularity.get(lambda: self._count(view))
        order, scores = self._counted
        for place in order if passes is None else order[passes[order]]:
            if (movie_id := self.movie_ids[place]) not in left_out:
                yield movie_id, float(scores[place])

    def _count(self, view: LiveView) -> tuple[Array, Array]:
        scores = np.zeros(len(self.movie_ids))
        if counts := {self.places[key]: row for key, row in view.all_histograms() if key in self.places}:
            levels = np.linspace(0, 1, self.generation.scale.levels)
            scores[list(counts)] = np.array(list(counts.values())) @ strengths_of(levels)
        else:  # the store counts no watches, so in a home without votes some users stand for all
            users = islice(view.all_users(), _WATCHERS)
            watches = Counter(movie_id for user_id in users for movie_id in view.versions(user_id, "watches"))
            scores[:] = [watches[movie_id] for movie_id in self.movie_ids]
        return np.argsort(-scores, kind="stable"), scores
