"""The sums over users that the classic models are made from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from reelrank.domain.times import DAY_MS
from reelrank.features.recommend.inputs.history import Array, History

MAX_PAIRED = 500  # a user's newest entries, so that nobody makes more than 250,000 pairs
_BLOCK_ROWS = 1000


@dataclass(frozen=True)
class FadedLikes:
    size: int
    newest_ms: int
    half_lives_days: tuple[float, ...]

    def zeros(self) -> Array:
        return np.zeros((len(self.half_lives_days), self.size))

    def add(self, sums: Array, histories: Sequence[History]) -> None:
        entries = History(*map(np.concatenate, zip(*histories, strict=True)))
        days = np.maximum(self.newest_ms - entries.times_ms, 0) / DAY_MS
        for likes, half_life in zip(sums, self.half_lives_days, strict=True):
            likes += np.bincount(entries.items, entries.strengths * 0.5 ** (days / half_life), self.size)


@dataclass(frozen=True)
class Pairs:
    """How many users saw both items."""

    size: int

    def zeros(self) -> Array:
        return np.zeros((self.size, self.size), np.float32)

    def add(self, sums: Array, histories: Sequence[History]) -> None:
        items = [history.items[:MAX_PAIRED] for history in histories]
        users = np.repeat(np.arange(len(items)), list(map(len, items)))
        cells = np.ones(len(users), np.float32), (users, np.concatenate(items))
        add_pairs(sums, csr_array(cells, shape=(len(items), self.size)))


def add_pairs(pairs: Array, by_user: csr_array) -> None:
    by_item = by_user.T.tocsr()
    for start in range(0, len(pairs), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        pairs[rows] += (by_item[rows] @ by_user).toarray()
