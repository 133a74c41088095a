"""Durable writes and locks on the local file system."""

import fcntl
import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reelrank.domain.errors import ReelrankError

logger = logging.getLogger(__name__)


def sync_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_atomically(path: Path, content: bytes) -> None:
    """Readers see the old content or the new, even after a power cut. Only the owner can read the file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        draft = Path(folder, path.name)
        draft.touch(mode=0o600)
        draft.write_bytes(content)
        sync_to_disk(draft)
        draft.replace(path)
    sync_to_disk(path.parent)


@contextmanager
def file_lock(path: Path, *, waiting: str | None = None, refusal: str | None = None) -> Iterator[None]:
    """Hold an OS lock, which ends with its process and never before.

    If another holds it: raise `refusal` when that is given, or else log `waiting` and wait.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if refusal:
                raise ReelrankError(refusal) from None
            if waiting:
                logger.info(waiting)
            fcntl.flock(file, fcntl.LOCK_EX)
        yield
