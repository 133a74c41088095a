"""The movies in memory, as a recommender asks of them: what may be listed, and what is popular or taking off."""

import threading
from collections.abc import Collection, Container, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from reelrank.domain.times import DAY_MS, now_ms
from reelrank.features.recommend.descriptions import Descriptions
from reelrank.features.recommend.history import Array, present, strengths_of
from reelrank.features.recommend.refreshed import Refreshed
from reelrank.serving.movie_fields import Filter, MovieFields
from reelrank.serving.movie_table import TRENDING_DAMPING, MovieTable
from reelrank.serving.queries import LiveView
from reelrank.serving.rows import ALL_GENRES

POPULARITY_SECONDS = 1.0

_WATCHERS = 2000
_TRENDING_DAYS = 2  # today and yesterday
_TRENDING_LIKES, _TRENDING_RISE = 5, 3  # it takes so many, and so many times as many as usual


class Wanted(NamedTuple):
    filter: Filter = Filter()  # its genres in any letter case
    min_votes: int = 0


EVERYTHING = Wanted()


class Standings(NamedTuple):
    """It follows the stream."""

    votes: Array
    scores: Array
    popular: Array  # places, best first
    trending: Array  # likewise, of just those that are taking off


class Catalogue:
    def __init__(self, view: LiveView, fields: MovieFields, earlier: "Catalogue | None" = None) -> None:
        self.generation, self.fields = view.generation, fields
        self._follower = view.follower()
        self.movie_ids, self.places = list(fields.places), fields.places
        self._descriptions: Descriptions | None = earlier._descriptions if earlier else None
        self._is_described, self._describing = False, threading.Lock()
        self._refreshed: Refreshed[Standings] = Refreshed(POPULARITY_SECONDS)
        self.refresh(view)  # now, in case the store goes down

    def title(self, movie_id: str) -> str:
        return self.fields.movies[self.places[movie_id]].title

    def refresh(self, view: LiveView) -> None:
        self.standings = self._refreshed.get(lambda: self._count(view))

    def descriptions(self) -> Descriptions:
        with self._describing:
            if self._descriptions is None or not self._is_described:
                self._descriptions, self._is_described = Descriptions(self.fields.movies, self._descriptions), True
            return self._descriptions

    def passing(self, wanted: Wanted, dismissed: Collection[str] = ()) -> Array:
        """A mask of places. Without a filter it is that of the listed movies itself, and not a copy."""
        asked = (self.fields.find_genre(genre) or genre for genre in wanted.filter.genres)
        genres = tuple(genre for genre in asked if genre != ALL_GENRES)
        if (spelled := wanted.filter._replace(genres=genres)) == Filter() and not (wanted.min_votes or dismissed):
            return self.fields.is_listed
        passes: Array = self.fields.passing(spelled) & (self.standings.votes >= wanted.min_votes)
        passes[[self.places[movie_id] for movie_id in dismissed if movie_id in self.places]] = False
        return passes

    def popular(self, passes: Array, left_out: Container[str]) -> Iterator[tuple[str, float]]:
        """Ids and scores, best first."""
        _, scores, order, _ = self.standings
        for place in order if passes is self.fields.is_listed else order[passes[order]]:
            if (movie_id := self.movie_ids[place]) not in left_out:
                yield movie_id, float(scores[place])

    def _count(self, view: LiveView) -> Standings:
        table, size = self._follower.table(), len(self.movie_ids)
        scores = table.histograms[:size] @ strengths_of(np.linspace(0, 1, self.generation.scale.levels)).astype(float)
        if not table.counts.any():  # the store counts no watches, so in a home without votes some users stand for all
            users = islice(view.all_users(), _WATCHERS)
            watched = [self.places.get(movie) for user in users for movie in present(view.versions(user, "watches"))]
            scores += np.bincount(np.array([place for place in watched if place is not None], int), minlength=size)
        order, trending = np.argsort(-scores, kind="stable"), _taking_off(table)
        return Standings(table.counts[:size], scores, order[self.fields.is_listed[order]], trending[trending < size])


def _taking_off(table: MovieTable) -> Array:
    """Those with many more likes of late than their share of all votes would lead one to expect."""
    if table.generation.first_day is None:
        return np.empty(0, int)
    tomorrow = now_ms() // DAY_MS + 1
    votes, steps = table.of_days(range(tomorrow - _TRENDING_DAYS, tomorrow))
    likes = 2 * steps / (table.generation.scale.levels - 1) - votes  # a low rating takes one away
    expected = likes.clip(0).sum() * table.counts / max(table.counts.sum(), 1)
    places = np.flatnonzero((likes >= _TRENDING_LIKES) & (likes >= _TRENDING_RISE * expected))
    return places[np.argsort(-likes[places] / (expected[places] + TRENDING_DAMPING), kind="stable")]
