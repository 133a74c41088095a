"""One user's votes and watches, as the models see them. Training and serving both build it here."""

from collections.abc import Mapping
from itertools import repeat
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from reelrank.domain.scale import Scale
from reelrank.domain.votes import CODES, WITHDRAWN

Array = NDArray[Any]

WATCHED = WITHDRAWN - 1  # the code of a movie that was watched and has no rating; no scale has this many steps
MAX_HISTORY = 5000  # older entries are not looked at

# Places on the scale, from 0 to 1. With half stars: 4 and up is liked, 1.5 and down is disliked.
LIKED, MIDDLE, DISLIKED = 0.75, 0.5, 0.25


def merge_versions(votes: Mapping[str, int], watches: Mapping[str, int]) -> dict[str, int]:
    """One version for each movie that the user has seen: that of their rating, or else that of their watch."""
    return {movie_id: version + WATCHED for movie_id, version in present(watches).items()} | present(votes)


def present(versions: Mapping[str, int]) -> dict[str, int]:
    return {movie_id: version for movie_id, version in versions.items() if version % CODES != WITHDRAWN}


def strengths_of(levels: Array) -> Array:
    """How much each says for its movie: 1 if liked, 0 if disliked, and a half in between."""
    return ((levels >= LIKED).astype(np.float32) + (levels > DISLIKED)) / 2


class History(NamedTuple):
    """Newest first."""

    items: Array  # places in the model's list of movies
    times_ms: Array
    ratings: Array  # a watch stands as the lowest rating that is liked
    levels: Array  # the ratings' places on the scale

    @classmethod
    def of(cls, versions: Mapping[str, int], places: Mapping[str, int], scale: Scale) -> Self:
        """Movies without a place are left out."""
        items = np.fromiter(map(places.get, versions, repeat(-1)), np.int64, len(versions))
        return cls.from_arrays(items, np.fromiter(versions.values(), np.int64, len(versions)), scale)

    @classmethod
    def from_arrays(cls, items: Array, versions: Array, scale: Scale) -> Self:
        is_known = items >= 0
        history = cls.unsorted(items := items[is_known].astype(np.int64), versions[is_known], scale)
        # Ties fall in an order that differs from user to user, or files without times would teach a false sequence.
        shuffle = (items + 1) * ((int(items.sum()) * 2 + 1) * 2654435761 % (1 << 32)) % (1 << 32)
        return history.part(np.lexsort((shuffle, -history.times_ms))[:MAX_HISTORY])

    @classmethod
    def unsorted(cls, items: Array, versions: Array, scale: Scale) -> Self:
        times_ms, codes = np.divmod(versions, CODES)
        levels = np.where(codes == WATCHED, LIKED, codes / (scale.levels - 1)).astype(np.float32)
        return cls(items, times_ms, scale.minimum + levels * (scale.maximum - scale.minimum), levels)

    @property
    def size(self) -> int:
        return len(self.items)

    @property
    def is_liked(self) -> Array:
        return self.levels >= LIKED

    @property
    def is_disliked(self) -> Array:
        return self.levels <= DISLIKED

    @property
    def strengths(self) -> Array:
        return strengths_of(self.levels)

    @property
    def weights(self) -> Array:
        """How much each says for its movie's lookalikes: nothing below the middle of the scale, and 1 at its top."""
        graded: Array = np.interp(self.levels, (MIDDLE, LIKED, 1), (0.4, 0.85, 1), left=0).astype(np.float32)
        return graded

    @property
    def aversions(self) -> Array:
        """How much each says against them."""
        aversions: Array = (self.levels < MIDDLE) * (1 - self.levels)
        return aversions

    @property
    def ages(self) -> Array:
        """How many entries are newer than each. Those of one instant share an age."""
        rising = -self.times_ms
        return (np.searchsorted(rising, rising, "left") + np.searchsorted(rising, rising, "right") - 1) / 2

    def part(self, which: Array | slice) -> Self:
        return type(self)(self.items[which], self.times_ms[which], self.ratings[which], self.levels[which])
