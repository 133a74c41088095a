"""Texts, and a sorted vocabulary with the numbers of whatever has each term, as arrays that can be mapped."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from reelrank.serving.movie_fields import Array

Arrays = Mapping[str, Array]


class Texts:
    """None holds a line break."""

    def __init__(self, arrays: Arrays, name: str) -> None:
        self._bytes, self._starts = arrays[f"{name}_bytes"].data, arrays[f"{name}_starts"].data

    @staticmethod
    def arrays(name: str, texts: Iterable[str]) -> Arrays:
        lines = np.frombuffer("".join(f"{text}\n" for text in texts).encode(), np.uint8)
        return {f"{name}_bytes": lines, f"{name}_starts": np.r_[0, np.flatnonzero(lines == ord("\n")) + 1]}

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, number: int) -> str:
        return str(self._bytes[self._starts[number] : self._starts[number + 1] - 1], "utf-8")

    def within(self, numbers: range) -> list[str]:
        return str(self._bytes[self._starts[numbers.start] : self._starts[numbers.stop]], "utf-8").split("\n")[:-1]


class Terms:
    def __init__(self, arrays: Arrays, name: str) -> None:
        self.texts, self._by_length = Texts(arrays, name), Texts(arrays, f"{name}_by_length")
        self._holders, self._holder_starts = arrays[f"{name}_holders"], arrays[f"{name}_holder_starts"]

    @staticmethod
    def arrays(name: str, terms: Iterable[Iterable[str]]) -> Arrays:
        """`terms` are those of each number in turn."""
        known: dict[str, int] = {}
        pairs = ((known.setdefault(term, len(known)), number) for number, own in enumerate(terms) for term in own)
        found, holders = np.fromiter(pairs, np.dtype((np.int32, 2))).T
        ordered = sorted(known)
        places = np.argsort(np.fromiter(map(known.__getitem__, ordered), np.int32))[found]
        return {
            **Texts.arrays(name, ordered),
            **Texts.arrays(f"{name}_by_length", sorted(ordered, key=len)),
            f"{name}_holders": holders[np.argsort(places, kind="stable")],
            f"{name}_holder_starts": np.r_[0, np.bincount(places, minlength=len(ordered)).cumsum()],
        }

    def exactly(self, term: str) -> range:
        return range(bisect_left(self.texts, term), bisect_left(self.texts, f"{term}\0"))

    def starting(self, start: str) -> range:
        return range(bisect_left(self.texts, start), bisect_left(self.texts, start + chr(0x10FFFF)))

    def of_lengths(self, shortest: int, longest: int) -> list[str]:
        ends = (bisect_left(self._by_length, length, key=len) for length in (shortest, longest + 1))
        return self._by_length.within(range(*ends))

    def holders(self, spans: Sequence[range]) -> Array:
        """In order, each once."""
        starts = self._holder_starts
        own = [self._holders[starts[span.start] : starts[span.stop]] for span in spans]
        return np.unique(np.concatenate([self._holders[:0], *own]))
