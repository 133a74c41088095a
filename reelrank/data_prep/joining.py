"""Thousands of small files read as one, because each file of a load has a fixed cost of some milliseconds."""

import codecs
import io
from collections.abc import Generator, Sequence
from os.path import commonprefix
from typing import Any

from reelrank.data_prep.sources import Source


def joined(parts: Sequence[Source]) -> Source:
    """UTF-8 files of one folder, end to end, under a name such as `training_set/mv_00*`."""
    shared = commonprefix([part.name for part in parts])  # noqa: RUF071 - letters, not folders, are wanted
    return Source(f"{shared}*", lambda: io.BufferedReader(_Joined(parts)))


class _Joined(io.RawIOBase):
    def __init__(self, parts: Sequence[Source]) -> None:
        self._blocks = _blocks(parts)
        self._left = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._left = self._left or memoryview(next(self._blocks, b""))
        count = min(len(buffer), len(self._left))
        buffer[:count], self._left = self._left[:count], self._left[count:]
        return count

    def close(self) -> None:
        self._blocks.close()
        super().close()


def _blocks(parts: Sequence[Source]) -> Generator[bytes, None, None]:
    for part in parts:
        last = b"\n"
        with part.open() as file:
            while block := file.read(1 << 20).removeprefix(codecs.BOM_UTF8):
                yield (last := block)
        if not last.endswith(b"\n"):
            yield b"\n"
