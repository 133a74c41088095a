"""A square matrix of weights from item to item, of which each row keeps only its largest."""

from typing import NamedTuple, Self

import numpy as np

from reelrank.features.recommend.inputs.history import Array
from reelrank.features.recommend.models.base import Arrays

_BLOCK_ROWS = 256


class Neighbours(NamedTuple):
    targets: Array
    weights: Array

    @classmethod
    def pruned(cls, matrix: Array, width: int) -> Self:
        width = min(width, len(matrix))
        shape = len(matrix), width
        targets, weights = np.zeros(shape, np.uint16), np.zeros(shape, np.float32)
        for start in range(0, len(matrix), _BLOCK_ROWS):
            block = matrix[start : start + _BLOCK_ROWS]
            kept = np.sort(np.argpartition(-np.abs(block), width - 1, axis=1)[:, :width], axis=1)
            rows = slice(start, start + len(block))
            targets[rows], weights[rows] = kept, np.take_along_axis(block, kept, axis=1)
        return cls(targets, weights)

    @classmethod
    def stored(cls, arrays: Arrays, name: str) -> Self:
        return cls(arrays[f"{name}_targets"], arrays[f"{name}_weights"])

    def named(self, name: str) -> Arrays:
        return {f"{name}_targets": self.targets, f"{name}_weights": self.weights}

    def spread(self, items: Array, *votes: Array) -> list[Array]:
        """For each of `votes`, the sum of the items' rows, weighted by it. A short one covers the first items."""
        sums = np.zeros((len(votes), len(self.targets)))
        for start in range(0, len(items), _BLOCK_ROWS):  # a row may be as wide as the catalogue
            rows = slice(start, start + _BLOCK_ROWS)
            targets, weights = self.targets.take(items[rows], 0).astype(np.intp), self.weights.take(items[rows], 0)
            for total, vote in zip(sums, (vote[rows] for vote in votes), strict=True):
                pulls = weights[: len(vote)] * vote[:, None]
                total += np.bincount(targets[: len(vote)].ravel(), pulls.ravel(), len(total))
        return list(sums)

    def row(self, item: int) -> Array:
        return np.bincount(self.targets[item], self.weights[item], len(self.targets))

    def between(self, sources: Array, items: Array) -> Array:
        """The weights from `sources` (rows) to `items` (columns)."""
        columns = np.full(len(self.targets), len(items))  # one more column takes all other targets
        columns[items] = np.arange(len(items))
        found = np.zeros((len(sources), len(items) + 1), np.float32)
        np.put_along_axis(found, columns[self.targets[sources]], self.weights[sources], axis=1)
        return found[:, :-1]
