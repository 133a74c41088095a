"""The movies that are most like one: its own series, then those with its description and its fans."""

from typing import NamedTuple

import numpy as np

from reelrank.features.recommend.inputs.descriptions import Descriptions
from reelrank.features.recommend.inputs.history import Array
from reelrank.features.recommend.models.base import best, unseen

_SERIES, _FANS, _FAME = 1.0, 0.5, 0.015  # beside a description, whose likeness is from 0 to 1
_HALF_TRUSTED = 25  # likes; who else saw a movie says little while few have
_ROUNDING = 1e-5


class Shortlist(NamedTuple):
    """The movies that could be among the closest to one, however many likes the others get."""

    places: Array
    scores: Array  # without their fame
    own_likes: float

    def closest(self, likes: Array, count: int) -> dict[int, float]:
        """Scores by place, best first. `likes` are each movie's."""
        scores = self.scores.copy()
        scores += _fame(likes[self.places], self.own_likes)
        order = np.argsort(-scores, kind="stable")[:count]
        return dict(zip(self.places[order].tolist(), scores[order].tolist(), strict=True))


def shortlist(
    place: int, descriptions: Descriptions, own_likes: float, by_fans: Array | None, is_allowed: Array, count: int
) -> Shortlist:
    """For a list of so many. `by_fans` is a model's `likeness`, by place."""
    scores = descriptions.likeness_to_all(place)
    if by_fans is not None and (closest := by_fans.max()) > 0:
        trust = own_likes / (own_likes + _HALF_TRUSTED)
        scores += _FANS * trust * np.maximum(by_fans, 0) / closest
    scores += _SERIES * (descriptions.series == descriptions.series[place])
    is_open = unseen(place, is_allowed)
    least = scores[best(scores, is_open, count)].min(initial=np.inf) - _fame(np.inf, own_likes) - _ROUNDING
    places = np.flatnonzero(is_open & (scores >= least)).astype(np.int32)
    return Shortlist(places, scores[places], own_likes)


def _fame(likes: Array | float, own_likes: float) -> Array:
    """It is bounded, since a hit is not like everything."""
    fame: Array = _FAME * np.log1p(np.minimum(likes, 4 * own_likes + _HALF_TRUSTED))
    return fame
