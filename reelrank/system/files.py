"""Durable writes and locks on the local file system."""

import fcntl
import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from reelrank.domain.errors import ReelrankError

logger = logging.getLogger(__name__)

T = TypeVar("T")


class Busy(ReelrankError):
    """Another process holds a lock that was not to be waited for."""


def sync_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft to write. Readers see the old content or the new, even after a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        yield (draft := Path(folder, path.name))
        sync_to_disk(draft)
        draft.replace(path)
    sync_to_disk(path.parent)


def write_atomically(path: Path, content: bytes) -> None:
    """Only the owner can read the file."""
    with replacing(path) as draft:
        draft.touch(mode=0o600)
        draft.write_bytes(content)


class JsonFile(Generic[T]):
    def __init__(self, path: Path, kind: type[T], default: T) -> None:
        self.path = path
        self._kind = kind
        self._default = default

    def read(self) -> T:
        try:
            return msgspec.json.decode(self.path.read_bytes(), type=self._kind)
        except FileNotFoundError:
            return self._default
        except msgspec.DecodeError as error:
            raise ReelrankError(f"{self.path} is damaged ({error}). Restore it from a backup.") from None

    def write(self, value: T) -> None:
        write_atomically(self.path, msgspec.json.format(msgspec.json.encode(value), indent=1))


@contextmanager
def file_lock(
    path: Path, *, shared: bool = False, waiting: str | None = None, refusal: str | None = None
) -> Iterator[int]:
    """Hold an OS lock, which ends with its process and never before. Yields a descriptor for children to inherit.

    If another holds it: raise `refusal` when that is given, or else log `waiting` and wait.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    with path.open("a") as file:
        try:
            fcntl.flock(file, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            if refusal:
                raise Busy(refusal) from None
            if waiting:
                logger.info(waiting)
            fcntl.flock(file, mode)
        yield file.fileno()


def is_busy(lock: AbstractContextManager[object]) -> bool:
    """`lock` is one that refuses, and does not wait."""
    try:
        with lock:
            return False
    except Busy:
        return True


def remove_older(folder: Path, before_ms: int) -> int:
    """By when each entry was put there, not written. Returns how many went."""
    old = [entry for entry in folder.glob("*") if entry.lstat().st_ctime * 1000 < before_ms]
    for entry in old:
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink()
    return len(old)
