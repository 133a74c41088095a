"""One user's votes and watches, as the models see them. Training and serving both build it here."""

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


class Entries(NamedTuple):
    """One user's versions, in no order."""

    places: Array  # in the catalogue
    versions: Array

    def overlaid(self, winning: Self) -> Self:
        if not (len(self.places) and len(winning.places)):
            return self if len(self.places) else winning
        kept = self.part(np.isin(self.places, winning.places, invert=True))
        return type(self)(*map(np.concatenate, zip(kept, winning, strict=True)))

    def part(self, which: Array) -> Self:
        return type(self)(self.places[which], self.versions[which])


def merge_versions(votes: Entries, watches: Entries) -> Entries:
    """One version for each movie that the user has seen: that of their rating, or else that of their watch."""
    return Entries(watches.places, watches.versions + WATCHED).overlaid(votes)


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
    def from_arrays(cls, items: Array, versions: Array, scale: Scale, most: int = MAX_HISTORY) -> Self:
        """Items below 0 are left out."""
        is_kept = items >= 0
        salt = (int(items[is_kept].sum()) * 2 + 1) * 2654435761 % (1 << 32)
        if np.count_nonzero(is_kept) > most:  # the rest need no sorting
            is_kept &= versions >= np.partition(versions[is_kept], -most)[-most] // CODES * CODES
        history = cls.unsorted(items[is_kept].astype(np.int64), versions[is_kept], scale)
        # Ties fall in an order that differs from user to user, or files without times would teach a false sequence.
        shuffle = (history.items + 1) * salt % (1 << 32)
        return history.part(np.lexsort((shuffle, -history.times_ms))[:most])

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
