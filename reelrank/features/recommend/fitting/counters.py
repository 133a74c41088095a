"""The sums over users that the models are made from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from reelrank.domain.times import DAY_MS
from reelrank.features.recommend.history import Array, History
from reelrank.features.recommend.models.base import Arrays

MAX_PAIRED = 500  # a user's newest entries, so that nobody makes more than 250,000 pairs
SEQUEL_REACH = 30  # entries
_SEQUEL_FADE = 15
_BLOCK_ROWS = 1000


@dataclass(frozen=True)
class FadedLikes:
    size: int
    newest_ms: int
    half_lives_days: tuple[float, ...]

    def zeros(self) -> Arrays:
        return {"likes": np.zeros((len(self.half_lives_days), self.size))}

    def add(self, sums: Arrays, histories: Sequence[History]) -> None:
        entries = _joined(histories)
        days = np.maximum(self.newest_ms - entries.times_ms, 0) / DAY_MS
        for likes, half_life in zip(sums["likes"], self.half_lives_days, strict=True):
            likes += np.bincount(entries.items, entries.strengths * 0.5 ** (days / half_life), self.size)


@dataclass(frozen=True)
class Pairs:
    """How many users saw both items. If `is_graded`, each of their entries counts by its strength."""

    size: int
    is_graded: bool

    def zeros(self) -> Arrays:
        return {"pairs": np.zeros((self.size, self.size), np.float32)}

    def add(self, sums: Arrays, histories: Sequence[History]) -> None:
        entries, users = _paired(histories, self.size)
        values = entries.strengths if self.is_graded else np.ones(entries.size, np.float32)
        by_user = csr_array((values, (users, entries.items)), shape=(len(histories), self.size))
        by_item = by_user.T.tocsr()
        for start in range(0, self.size, _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            sums["pairs"][rows] += (by_item[rows] @ by_user).toarray()


@dataclass(frozen=True)
class BlendSums:
    size: int
    paired_size: int  # the leading items, which enough users saw for their pairs to mean something
    era_starts_ms: tuple[int, ...]

    def zeros(self) -> Arrays:
        return {
            **Pairs(self.paired_size, is_graded=True).zeros(),
            "sequels": np.zeros((self.paired_size, self.paired_size), np.float32),
            "eras": np.zeros((len(self.era_starts_ms) + 1, self.size)),
            **{name: np.zeros(self.size) for name in ("users", "likes", "surplus")},
        }

    def add(self, sums: Arrays, histories: Sequence[History]) -> None:
        Pairs(self.paired_size, is_graded=True).add(sums, histories)
        self._add_sequels(sums["sequels"].reshape(-1), histories)
        entries = _joined(histories)
        eras = np.searchsorted(self.era_starts_ms, entries.times_ms, "right")
        np.add.at(sums["eras"].reshape(-1), eras * self.size + entries.items, entries.strengths.astype(np.float64))
        surplus = np.concatenate([history.levels - history.levels.mean() for history in histories])
        for name, weights in ("users", None), ("likes", entries.is_liked), ("surplus", surplus):
            sums[name][:] += np.bincount(entries.items, weights, self.size)

    def _add_sequels(self, cells: Array, histories: Sequence[History]) -> None:
        """From each entry to those that followed it, the nearer the more."""
        entries, users = _paired(histories, self.paired_size)
        items, strengths = entries.items, entries.strengths
        for gap in range(1, SEQUEL_REACH + 1):
            weights = strengths[gap:] * strengths[:-gap] * (users[gap:] == users[:-gap])
            fade = np.float32(np.exp((1 - gap) / _SEQUEL_FADE))
            np.add.at(cells, items[gap:] * self.paired_size + items[:-gap], weights * fade)


def _joined(histories: Sequence[History]) -> History:
    return History(*map(np.concatenate, zip(*histories, strict=True)))


def _paired(histories: Sequence[History], size: int) -> tuple[History, Array]:
    """The entries that make pairs, and the number of each one's user."""
    newest = [history.part(slice(MAX_PAIRED)) for history in histories]
    entries, users = _joined(newest), np.repeat(np.arange(len(newest)), [history.size for history in newest])
    is_paired = entries.items < size
    return entries.part(is_paired), users[is_paired]
