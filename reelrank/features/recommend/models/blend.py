"""The default model: a small network ranks the candidates of EASE, of what users saw next, and of their era."""

import numpy as np

from reelrank.features.recommend.history import Array, History
from reelrank.features.recommend.models.base import Arrays, Model
from reelrank.features.recommend.models.signals import LONG, SHORT, Signals, votes_in

_DISLIKES = 20  # the newest that are heeded
_DISLIKE_COST = 1.0  # for the closest lookalike; scores are log odds


def rank(ranker: Arrays, features: Array) -> Array:
    hidden = np.maximum(features @ ranker["hidden"] + ranker["bias"], 0)
    scores: Array = features @ ranker["direct"] + hidden @ ranker["output"]
    return scores


class Blend(Model):
    name = "blend"

    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays)
        self._signals = Signals(arrays)

    def scores(self, history: History, is_open: Array) -> Array:
        # The network never sees a dislike, so whatever it has learned, a dislike can only lower a score.
        is_disliked = history.is_disliked
        if not is_disliked.any():
            return self._ranked(history, is_open)
        return self._ranked(history.part(~is_disliked), is_open) - self._costs(history.items[is_disliked][:_DISLIKES])

    def influence(self, history: History, items: Array) -> Array:
        votes, short = votes_in(history, LONG), votes_in(history, SHORT)
        votes[: len(short)] += short
        influence = np.zeros((history.size, len(items)))
        sources = history.items[: len(votes)]
        influence[: len(votes)] = self._signals.ease.between(sources, items) * np.sqrt(votes)[:, None]
        return influence

    def likeness(self, item: int) -> Array:
        ease, sequel = (np.maximum(part.row(item), 0) for part in (self._signals.ease, self._signals.sequel))
        genres = self.arrays["genres"]
        likeness: Array = (ease / (ease.max() or 1) + sequel / (sequel.max() or 1) / 4) * (1 + genres @ genres[item])
        return likeness

    def _ranked(self, history: History, is_open: Array) -> Array:
        if not history.size:
            fame: Array = self.arrays["traits"][:, 0]
            return fame
        items, features, scores = self._signals.candidates(history, is_open)
        if len(items):
            ranked = rank(self.arrays, features)
            scores += ranked.min() - scores[items].min()  # the rest follow, in the first stage's order
            scores[items] = ranked
        return scores

    def _costs(self, disliked: Array) -> Array:
        ease = self._signals.ease
        closest = ease.weights[disliked].max(axis=1)
        [likeness] = ease.spread(disliked, (closest > 0) / (np.abs(closest) + 1e-9))
        costs: Array = _DISLIKE_COST * np.clip(likeness, 0, 1)
        return costs
