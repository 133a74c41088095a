"""The home's disk: how full it is, and a reserve of room for when it is full."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple

from reelrank.system.files import Busy, file_lock

MEGABYTE = 1_000_000
DiskState = Literal["ok", "low", "full"]

_FULL_BYTES = MEGABYTE
_LOW_BYTES, _LOW_SHARE = 5000 * MEGABYTE, 0.1
_LOAN_BYTES = 1 << 18
_CHUNK_BYTES = 1 << 16
# As the system, SQLite and Java each word it.
_FULL_SIGNS = (*map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)), "disk is full", "disk I/O error")


class Disk(NamedTuple):
    state: DiskState
    free_bytes: int
    size_bytes: int


def measure_disk(folder: Path, low_mb: float | None = None) -> Disk:
    """Without `low_mb`, it is low below 5 GB or a tenth of its size, whichever is less."""
    found = os.statvfs(folder)
    free, size = found.f_bavail * found.f_frsize, found.f_blocks * found.f_frsize
    low = min(_LOW_BYTES, _LOW_SHARE * size) if low_mb is None else low_mb * MEGABYTE
    is_full = (size and free < _FULL_BYTES) or (found.f_files and not found.f_favail)  # some file systems count neither
    return Disk("full" if is_full else "low" if free < low else "ok", free, size)


def describe_size(size_bytes: int) -> str:
    megabytes = size_bytes / MEGABYTE
    return f"{megabytes:,.1f} MB" if megabytes < 1000 else f"{megabytes / 1000:,.1f} GB"


def is_from_full_disk(error: BaseException | None) -> bool:
    """Or was raised while such an error was being handled."""
    if error is None:
        return False
    text = str(error)
    return any(sign in text for sign in _FULL_SIGNS) or is_from_full_disk(error.__cause__ or error.__context__)


class Reserve:
    """A file that only takes up room. It takes room to free room, and to record that there is none."""

    def __init__(self, path: Path, lock: Path) -> None:
        self._path, self._lock = path, lock

    def keep(self, megabytes: float) -> None:
        """It never takes more than half of the room that there is."""
        with suppress(Busy, OSError), file_lock(self._lock, refusal="It is in use."):
            wanted, held = int(megabytes * MEGABYTE), self._size()
            self._shrink(wanted)
            self._grow(min(wanted, (self._free() + held) // 2))

    def release_half(self) -> None:
        """If less than that is free. Never all, since whatever filled the disk may take this too."""
        with file_lock(self._lock):
            if self._free() < (half := self._size() // 2):
                self._shrink(half)

    @contextmanager
    def lent(self) -> Iterator[None]:
        """Enough of it for one small write."""
        with file_lock(self._lock):
            self._shrink(max(0, (held := self._size()) - _LOAN_BYTES))
            try:
                yield
            finally:
                self._grow(held)

    def _shrink(self, size: int) -> None:
        if size < self._size():
            os.truncate(self._path, size)

    def _size(self) -> int:
        return self._path.stat().st_size if self._path.exists() else 0

    def _free(self) -> int:
        return measure_disk(self._path.parent).free_bytes

    def _grow(self, size: int) -> None:
        if size > self._size():
            with suppress(OSError), self._path.open("ab", buffering=0) as file:
                while (missing := size - file.tell()) > 0:
                    file.write(os.urandom(min(missing, _CHUNK_BYTES)))  # zeros would be compressed away
