"""The home: the folder that holds all local state."""

import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import msgspec

from reelrank.domain.erasure import ErasedUsers
from reelrank.domain.errors import ReelrankError
from reelrank.system.files import Busy, JsonFile, file_lock, write_atomically

FORMAT_VERSION = 1
HOME_FILE = "home.json"
RESTORING_FILE = "restoring"


class _Label(msgspec.Struct):
    format: int
    id: str = ""


class Home:
    """Opening a home creates it if need be, and refuses one that a newer reelrank wrote."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.master = root / "master"
        self.log = root / "log"
        self.store = root / "store"
        self.hive = root / "hive"
        self.checkpoints = root / "checkpoints"
        self.downloads = root / "downloads"
        self.logs = root / "logs"
        self.scratch = root / "scratch"
        self.database = root / "reelrank.sqlite"
        self.write_counts = root / "web" / "writes.sqlite"
        self.erased = JsonFile(root / "erased.json", ErasedUsers, ErasedUsers())

        label = self._label()
        if label.format > FORMAT_VERSION:
            raise ReelrankError(
                f"{root} has format {label.format}, and this reelrank reads up to {FORMAT_VERSION}. Upgrade reelrank."
            )
        self.id = label.id

    def lock(self, name: str, *, waiting: str | None = None, refusal: str | None = None) -> AbstractContextManager[int]:
        return file_lock(self.root / "locks" / name, waiting=waiting, refusal=refusal)

    def batch_lock(self) -> AbstractContextManager[int]:
        """Held by whatever rebuilds, audits, opens the metastore or removes master data."""
        return self.lock("batch", waiting="Waiting for another batch, audit or query to finish")

    def reader_lock(self) -> AbstractContextManager[int]:
        """Shared by the jobs that read stored files without the batch lock. None is deleted while it is held."""
        return file_lock(self.root / "locks" / "readers", shared=True, waiting="Waiting for files to be rewritten")

    @contextmanager
    def rewrite_lock(self) -> Iterator[None]:
        """Held to delete or rewrite stored files, which no job may be reading."""
        with self.batch_lock(), self.lock("readers", waiting="Waiting for the jobs that read master data"):
            yield

    def is_locked(self, name: str) -> bool:
        try:
            with self.lock(name, refusal=name):
                return False
        except Busy:
            return True

    def _label(self) -> _Label:
        path = self.root / HOME_FILE
        try:
            if (self.root / RESTORING_FILE).exists():
                raise ReelrankError(f"A restore into {self.root} has not finished. Run `reelrank restore` again.")
            with self.lock("home"):
                if not path.exists():
                    write_atomically(path, msgspec.json.encode(_Label(FORMAT_VERSION, uuid.uuid4().hex)))
            return msgspec.json.decode(path.read_bytes(), type=_Label)
        except OSError as error:
            raise ReelrankError(f"Cannot use {self.root} as a home: {error.strerror}. Set REELRANK_HOME.") from None
        except msgspec.DecodeError as error:
            raise ReelrankError(f"{path} is damaged ({error}). Restore it from a backup.") from None
