"""The blend of model files in format 1, which is served and no longer trained. A small network ranks its candidates."""

import numpy as np

from reelrank.features.recommend.history import Array, History
from reelrank.features.recommend.models.base import Arrays, Scorer, best
from reelrank.features.recommend.models.neighbours import Neighbours

# How many of a user's newest entries each view of their taste takes, and the age at which one counts half.
_LONG, _SHORT, _LATEST = (120, 30.0), (40, 2.0), (5, 0.5)


class NetworkBlend(Scorer):
    name = "blend"

    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays)
        self._ease, self._sequel = Neighbours.stored(arrays, "ease"), Neighbours.stored(arrays, "sequel")

    def scores(self, history: History, is_open: Array) -> Array:
        disliked = history.items[history.is_disliked][:20]
        closest = self._ease.weights[disliked].max(axis=1)
        [likeness] = self._ease.spread(disliked, (closest > 0) / (np.abs(closest) + 1e-9))
        scores: Array = self._ranked(history.part(~history.is_disliked), is_open) - np.clip(likeness, 0, 1)
        return scores

    def influence(self, history: History, entries: Array, items: Array) -> Array:
        votes, short = _votes(history, *_LONG), _votes(history, *_SHORT)
        votes[: len(short)] += short
        influence = np.zeros((history.size, len(items)))
        influence[: len(votes)] = self._ease.between(history.items[: len(votes)], items) * np.sqrt(votes)[:, None]
        return influence[entries]

    def likeness(self, item: int) -> Array:
        ease, sequel = (np.maximum(part.row(item), 0) for part in (self._ease, self._sequel))
        genres = self.arrays["genres"]
        likeness: Array = (ease / (ease.max() or 1) + sequel / (sequel.max() or 1) / 4) * (1 + genres @ genres[item])
        return likeness

    def _ranked(self, history: History, is_open: Array) -> Array:
        arrays, sources = self.arrays, history.items[: _LONG[0]]
        traits, genres = arrays["traits"], arrays["genres"]
        long, short, latest = (_votes(history, *view) for view in (_LONG, _SHORT, _LATEST))
        pulls = [*self._ease.spread(sources, short, long), *self._sequel.spread(sources, short, long, latest)]
        era = arrays["eras"][np.searchsorted(arrays["era_starts_ms"], history.times_ms[0], "right")]
        scores: Array = _scaled(pulls[0]) + _scaled(pulls[2]) + 0.7 * _scaled(np.exp(era[0]))
        if not len(items := best(scores, is_open, 200)):
            return scores

        features = np.empty((20, len(items)), np.float32)
        features[:6] = [pull[items] for pull in (scores, *pulls)]
        typical = np.sqrt(np.square(features[:6]).mean(axis=1, keepdims=True))
        features[:6] = np.arcsinh(2 * features[:6] / (typical + 1e-9))
        features[6:10], features[10:14] = era[:, items], traits[items].T
        own_fame, own_age = short @ traits[sources[: len(short)], :2]
        features[14], features[15] = np.abs(features[10] - own_fame), np.abs(features[11] - own_age)
        for row, votes in (16, long), (17, short):
            features[row] = genres[items] @ (votes @ genres[sources[: len(votes)]] - arrays["usual_genres"])
        features[18], features[19] = np.log(history.size), own_fame
        hidden = np.maximum(features.T @ arrays["hidden"] + arrays["bias"], 0)
        ranked = features.T @ arrays["direct"] + hidden @ arrays["output"]
        scores += ranked.min() - scores[items].min()  # the rest follow, in the first stage's order
        scores[items] = ranked
        return scores


def _votes(history: History, entries: int, half_age: float) -> Array:
    votes = history.strengths[:entries] / (1 + history.ages[:entries] / half_age)
    shares: Array = votes / (votes.sum() or 1)
    return shares


def _scaled(scores: Array) -> Array:
    scaled: Array = scores * (1 / (np.sqrt(scores @ scores / len(scores)) + 1e-12))
    return scaled
