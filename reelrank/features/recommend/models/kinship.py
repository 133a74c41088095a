"""What ties one movie to another. A liked movie is a reason for its kin, and a disliked one counts against them."""

import numpy as np

from reelrank.features.recommend.inputs.descriptions import are_of_a_rare_kind, rarities
from reelrank.features.recommend.inputs.history import MIDDLE, Array, History
from reelrank.features.recommend.models.base import Arrays
from reelrank.features.recommend.models.closeness import closeness
from reelrank.features.recommend.models.neighbours import Neighbours

_SERIES = 2  # beside the closest link by fans, which is 1
_FEW_USERS = 8  # with fewer, who else saw a movie is chance
_SAME_FANS, _RARE_KIND = 0.3, 0.2  # less kinship makes no reason, but being of a rare kind counts as so much
_REASON = 0.55  # of kinship plus closeness
_DISLIKES = 20  # the newest that are heeded
_HATED = 0.15  # a place on the scale, at which a dislike has its full strength


class Kinship:
    def __init__(self, arrays: Arrays) -> None:
        self._kinds, self._series, self._points = arrays["kinds"], arrays["series"], arrays["points"]
        self._rarities, self._users = rarities(self._kinds), arrays["users"]
        self._ease, self._sequel = Neighbours.stored(arrays, "ease"), Neighbours.stored(arrays, "sequel")
        self._closest = [np.maximum(part.weights.max(axis=1), 1e-9) for part in (self._ease, self._sequel)]

    def reasons(self, sources: Array, items: Array) -> Array:
        """Kinship plus closeness, or 0 if that is weak."""
        kin, close = self._between(sources, items), closeness(self._points[sources], self._points[items])
        is_rare = are_of_a_rare_kind(self._kinds[sources], self._kinds[items], self._rarities)
        kin = np.where(kin >= _SAME_FANS, kin, _RARE_KIND * is_rare)
        return np.where((kin > 0) & (kin + close >= _REASON), kin + close, 0)

    def aversions(self, history: History, items: Array) -> Array:
        """Above 0 for those that are more akin to a disliked movie than to any liked one."""
        disliked = history.part(np.flatnonzero(history.aversions)[:_DISLIKES])
        strengths = np.interp(disliked.levels, (_HATED, MIDDLE), (1, 0))
        against: Array = (strengths[:, None] * self._between(disliked.items, items)).max(axis=0, initial=0)
        near = np.flatnonzero(against)
        in_favour = self._between(history.items[history.is_liked], items[near]).max(axis=0, initial=0)
        against[near] *= np.maximum(against[near] - in_favour, 0)
        return against

    def likeness(self, item: int) -> Array | None:
        """By their fans, and more so if they share genres."""
        if item >= (paired := len(self._ease.targets)):
            return None
        ease, sequel = (np.maximum(part.row(item), 0) for part in (self._ease, self._sequel))
        fans = ease / self._closest[0][item] + sequel / self._closest[1][item] / 4
        return np.pad(fans * (0.3 + self._kinds[:paired] @ self._kinds[item]), (0, len(self._kinds) - paired))

    def _between(self, sources: Array, items: Array) -> Array:
        """From `sources` (rows) to `items` (columns): up to 1 for sharing fans and genres, and more for a series."""
        rows, columns = (
            (some < len(self._ease.targets)) & (self._users[some] >= _FEW_USERS) for some in (sources, items)
        )
        own, others = self._kinds[sources[rows]], self._kinds[items[columns]]
        shared = np.where(np.outer(own.any(axis=1), others.any(axis=1)), own @ others.T, 1)  # unless there are none
        fans = self._ease.between(sources[rows], items[columns]).clip(0) / self._closest[0][sources[rows], None]
        kinship: Array = np.float32(_SERIES) * (self._series[sources, None] == self._series[items])
        kinship[np.ix_(rows, columns)] += fans * shared
        return kinship
