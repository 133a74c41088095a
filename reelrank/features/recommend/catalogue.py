"""The movies in memory, as a recommender asks of them: what may be recommended, and what is popular."""

from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from reelrank.features.recommend.history import Array, present, strengths_of
from reelrank.features.recommend.refreshed import Refreshed
from reelrank.serving.movie_fields import MovieFields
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
    def __init__(self, view: LiveView, fields: MovieFields) -> None:
        self.generation, self.fields = view.generation, fields
        self._follower = view.follower()
        self._is_all_listed = bool(fields.is_listed.all())
        self.movie_ids, self.places = list(fields.places), fields.places
        self._movies, self._years = fields.movies, fields.years  # an unknown year passes no filter
        self._by_genre: dict[str, Array] = {}
        for genre, places in fields.by_genre.items():
            self._by_genre[genre.casefold()] = np.union1d(places, self._by_genre.get(genre.casefold(), places))
        self._popularity: Refreshed[tuple[Array, Array]] = Refreshed(POPULARITY_SECONDS)
        self._counted = self._popularity.get(lambda: self._count(view))  # now, in case the store goes down

    def title(self, movie_id: str) -> str:
        return self._movies[self.places[movie_id]].title

    def passing(self, wanted: Filter, dismissed: Collection[str] = ()) -> Array | None:
        """A mask of places, or None for all."""
        if wanted == EVERYTHING and self._is_all_listed and not dismissed:
            return None
        genre = wanted.genre.strip().casefold()
        passes: Array = self.fields.is_listed & (genre == ALL_GENRES.casefold())
        passes[self._by_genre.get(genre, [])] = True
        if wanted.year_from is not None:
            passes &= self._years >= wanted.year_from
        if wanted.year_to is not None:
            passes &= self._years <= wanted.year_to
        passes[[self.places[movie_id] for movie_id in dismissed if movie_id in self.places]] = False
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
        histograms = self._follower.table().histograms[: len(self.movie_ids)]
        scores = histograms @ strengths_of(np.linspace(0, 1, self.generation.scale.levels)).astype(float)
        if not histograms.any():  # the store counts no watches, so in a home without votes some users stand for all
            users = islice(view.all_users(), _WATCHERS)
            watches = Counter(movie for user in users for movie in present(view.versions(user, "watches")))
            scores[:] = [watches[movie_id] for movie_id in self.movie_ids]
        order = np.argsort(-scores, kind="stable")
        return order[self.fields.is_listed[order]], scores
