"""The first stage of the blend: it picks candidates, and says all that it knows about each."""

from typing import NamedTuple

import numpy as np

from reelrank.features.recommend.history import Array, History
from reelrank.features.recommend.models.base import Arrays, best
from reelrank.features.recommend.models.neighbours import Neighbours

CANDIDATES = 200
FEATURES = 20

# How many of a user's newest entries each view of their taste takes, and the age at which one counts half.
LONG, SHORT, LATEST = (120, 30.0), (40, 2.0), (5, 0.5)
_ERA_WEIGHT = 0.7


class Candidates(NamedTuple):
    items: Array
    features: Array  # a row for each item, with the first stage's own score first
    first_scores: Array  # of all items


def votes_in(history: History, view: tuple[int, float]) -> Array:
    return _votes(history.strengths, history.ages, view)


class Signals:
    def __init__(self, arrays: Arrays) -> None:
        self.ease, self.sequel = Neighbours.stored(arrays, "ease"), Neighbours.stored(arrays, "sequel")
        self._era_starts_ms, self._eras = arrays["era_starts_ms"], arrays["eras"]
        self._traits, self._genres, self._usual_genres = arrays["traits"], arrays["genres"], arrays["usual_genres"]

    def candidates(self, history: History, is_open: Array) -> Candidates:
        """`history` holds no dislikes, and at least one entry."""
        strengths, ages, sources = history.strengths, history.ages, history.items[: LONG[0]]
        long, short, latest = (_votes(strengths, ages, view) for view in (LONG, SHORT, LATEST))
        pulls = [*self.ease.spread(sources, short, long), *self.sequel.spread(sources, short, long, latest)]
        era = self._eras[np.searchsorted(self._era_starts_ms, history.times_ms[0], "right")]
        first_scores = _scaled(pulls[0]) + _scaled(pulls[2]) + _ERA_WEIGHT * _scaled(np.exp(era[0]))
        items = best(first_scores, is_open, CANDIDATES)

        features = np.empty((FEATURES, len(items)), np.float32)
        features[:6] = [pull[items] for pull in (first_scores, *pulls)]
        typical = np.sqrt(np.square(features[:6]).sum(axis=1, keepdims=True) / max(len(items), 1))
        features[:6] = np.arcsinh(2 * features[:6] / (typical + 1e-9))
        features[6:10] = era[:, items]
        features[10:14] = self._traits[items].T  # fame, age, the share of likes, and the mean rating
        own_fame, own_age = short @ self._traits[sources[: len(short)], :2]
        features[14], features[15] = np.abs(features[10] - own_fame), np.abs(features[11] - own_age)
        own_genres, genres = self._genres[sources], self._genres[items]
        features[16] = genres @ (long @ own_genres - self._usual_genres)
        features[17] = genres @ (short @ own_genres[: len(short)] - self._usual_genres)
        features[18], features[19] = np.log(history.size), own_fame
        return Candidates(items, features.T, first_scores)


def _votes(strengths: Array, ages: Array, view: tuple[int, float]) -> Array:
    entries, half_age = view
    votes = strengths[:entries] / (1 + ages[:entries] / half_age)
    shares: Array = votes / (votes.sum() or 1)
    return shares


def _scaled(scores: Array) -> Array:
    scaled: Array = scores * (1 / (np.sqrt(scores @ scores / len(scores)) + 1e-12))
    return scaled
