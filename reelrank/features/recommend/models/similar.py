"""The movies that are most like one: its own series, then those with its description and its fans."""

import numpy as np

from reelrank.features.recommend.inputs.descriptions import Descriptions
from reelrank.features.recommend.inputs.history import Array

_SERIES, _FANS, _FAME = 1.0, 0.5, 0.015  # beside a description, whose likeness is from 0 to 1
_HALF_TRUSTED = 25  # likes; who else saw a movie says little while few have


def similarities(place: int, descriptions: Descriptions, likes: Array, by_fans: Array | None) -> Array:
    """To each movie. `likes` are each one's, and `by_fans` is a model's `likeness`, both by place."""
    scores = descriptions.likeness_to_all(place)
    if by_fans is not None and (closest := by_fans.max()) > 0:
        trust = likes[place] / (likes[place] + _HALF_TRUSTED)
        scores += _FANS * trust * np.maximum(by_fans, 0) / closest
    scores += _SERIES * (descriptions.series == descriptions.series[place])
    scores += _FAME * np.log1p(np.minimum(likes, 4 * likes[place] + _HALF_TRUSTED))  # a hit is not like everything
    return scores
