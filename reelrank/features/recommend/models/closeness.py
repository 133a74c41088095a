"""How narrow a taste is, and which movies lie within it.

The trees learn from real visitors, nearly all of whom like the hits, so they know no narrow taste. Here each movie is a
point, placed by its genres, age, audience and fame. A taste is narrow if its movies lie far closer to one another than
to those that the crowd likes.
"""

import numpy as np

from reelrank.features.recommend.inputs.history import Array, History

_ENTRIES = 12  # the newest, which stand for a taste
_CROWD = 300
_STRAY = 0.2  # the share of even a narrow taste's movies that may be anything
_DOUBT = 2  # as if so many more movies had shown nothing
_BROAD, _NARROW = 0.6, 0.9  # mean log lifts


class Taste:
    """A kernel density over the movies that a user liked. A lift is that density over the crowd's."""

    def __init__(self, history: History, points: Array, crowd: Array) -> None:
        """`history` has no low rating. A middling one adds nothing to the taste, but can show that it is broad."""
        history = history.part(slice(_ENTRIES))
        self._own = points[history.items]
        self._weights, evidence = _density(history, self._own, crowd)
        # Little-known movies may be alike in their fame alone.
        _, by_fame = _density(history, self._own[:, -1:], crowd[:, -1:])
        self.narrowness = float(np.interp(max(evidence, by_fame), (_BROAD, _NARROW), (0, 1)))

    def log_lifts(self, points: Array) -> Array:
        lifts: Array = np.log(self._weights @ closeness(self._own, points) + 1e-9)
        return lifts


def _density(history: History, own: Array, crowd: Array) -> tuple[Array, float]:
    """Each movie's weight in a lift, and the mean log lift that each gets from the others."""
    likes, weights = history.weights * history.is_liked, history.weights
    pulls = likes / (closeness(own, crowd).mean(axis=1) + 1 / _CROWD)
    lifts = (pulls @ closeness(own, own) - pulls).clip(0) / (likes.sum() - likes + 0.01)
    return pulls / (likes.sum() + 0.01), weights @ np.log(_STRAY + (1 - _STRAY) * lifts) / (weights.sum() + _DOUBT)


def crowd_of(points: Array, likes: Array) -> Array:
    """The points of an even sample of all likes."""
    sample: Array = points[np.searchsorted(np.cumsum(likes), (np.arange(_CROWD) + 0.5) / _CROWD * likes.sum())]
    return sample


def closeness(points: Array, others: Array) -> Array:
    """From 0 to 1, with a row for each of `points` and a column for each of `others`."""
    lengths, other_lengths = (np.einsum("ij,ij->i", rows, rows) for rows in (points, others))
    close: Array = np.exp(2 * points @ others.T - lengths[:, None] - other_lengths)
    return close
