"""Orders a list so that it has the user's own mix of genres, after Steck (2018), "Calibrated recommendations"."""

import numpy as np

from reelrank.features.recommend.history import MIDDLE, Array, History
from reelrank.features.recommend.models.signals import freshness

_HALF_AGE = 30  # entries
_CHANCE = 1.5  # so many liked movies of a genre show no taste for it yet
_SLACK = 0.5  # movies


def genre_shares(history: History, genres: Array) -> Array:
    """How much of a list each genre should have. `genres` has a row for each item."""
    is_low = history.levels < MIDDLE
    fresh = freshness(np.cumsum(~is_low) - ~is_low, _HALF_AGE)  # a low rating makes no other entry older
    weights = history.weights * fresh
    support = (weights - history.aversions * fresh) @ (genres[history.items] > 0)
    shares: Array = np.maximum(support - _CHANCE, 0) / (weights.sum() + 1)
    return shares


def calibrated(scores: Array, genres: Array, shares: Array, strength: float, count: int) -> Array:
    """Indexes, first to last. A candidate gains `strength` for each movie that the list so far lacks of its genres."""
    if not (strength and shares.any()):
        return np.argsort(-scores, kind="stable")[:count]
    genres, shares = genres[:, shares > 0], shares[shares > 0]
    gains, changes = strength * genres, shares - (genres > 0)
    scores, lacking = scores.copy(), shares - _SLACK
    order = np.empty(min(count, len(scores)), np.intp)
    for place in range(len(order)):
        order[place] = chosen = (scores + gains @ np.maximum(lacking, 0)).argmax()
        scores[chosen] = -np.inf
        lacking += changes[chosen]
    return order
