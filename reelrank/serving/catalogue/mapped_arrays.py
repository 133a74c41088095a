"""Texts and a vocabulary as plain arrays, which one process of a host works out and all of them map from files."""

import logging
import shutil
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from reelrank.serving.catalogue.columns import Array
from reelrank.system.files import file_lock, sync_to_disk

logger = logging.getLogger(__name__)

Arrays = Mapping[str, Array]

_KEPT = 2  # sets of files; a process that has mapped an older one keeps it, deleted or not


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
    """A sorted vocabulary, with the numbers of whatever has each term."""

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


def shared_arrays(folder: Path, name: str, make: Callable[[], Arrays]) -> Arrays:
    """The same `name` must mean the same arrays."""
    made = None
    try:
        with file_lock(folder / "lock"):
            if not (folder / name).exists():
                _save(made := make(), folder, name)
            return {path.stem: np.asarray(np.load(path, mmap_mode="r")) for path in (folder / name).iterdir()}
    except (OSError, ValueError, EOFError) as error:
        logger.warning("This process keeps its own copy of %s: %s", folder / name, error)
        return made or make()


def _save(arrays: Arrays, folder: Path, name: str) -> None:
    shutil.rmtree(draft := folder / "draft", ignore_errors=True)
    earlier = sorted(filter(Path.is_dir, folder.iterdir()), key=lambda path: -path.stat().st_mtime_ns)
    for path in earlier[_KEPT - 1 :]:
        shutil.rmtree(path)
    draft.mkdir()
    for key, array in arrays.items():
        np.save(path := draft / f"{key}.npy", array)
        sync_to_disk(path)
    draft.rename(folder / name)
