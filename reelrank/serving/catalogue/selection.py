"""Some of an ordering's entries. Their number and their first page need no pass over the whole ordering."""

from functools import cached_property

import numpy as np

from reelrank.serving.catalogue.columns import Array

_MARGIN = 3  # a look at one end takes in so many times as many entries as should be enough


class Selection:
    def __init__(self, places: Array, is_chosen: Array) -> None:
        """`places` are the ordering's. The mask has no other."""
        self._places, self._is_chosen = places, is_chosen
        self.total = int(np.count_nonzero(is_chosen))

    @property
    def nbytes(self) -> int:
        """At most."""
        return self._is_chosen.nbytes + 4 * self.total

    @cached_property
    def entries(self) -> Array:
        """From the lowest score up."""
        return np.flatnonzero(self._is_chosen.take(self._places)).astype(np.int32)

    def leading(self, count: int, *, from_top: bool) -> Array:
        """The first so many from that end."""
        size = len(self._places)
        if 2 * (reach := _MARGIN * count * size // max(self.total, 1)) < size and "entries" not in vars(self):
            start = size - reach if from_top else 0
            if len(found := start + np.flatnonzero(self._is_chosen.take(self._places[start : start + reach]))) >= count:
                return (found[::-1] if from_top else found)[:count]
        return (self.entries[::-1] if from_top else self.entries)[:count]
