"""The home: the folder that holds a host's own files, and the embedded parts."""

import uuid
from contextlib import AbstractContextManager
from pathlib import Path

import msgspec

from reelrank.domain.errors import ReelrankError
from reelrank.system.disk import Reserve
from reelrank.system.files import JsonFile, file_lock, is_busy
from reelrank.system.format_1 import JOB_LOCKS, gather_documents

FORMAT_VERSION = 2
HOME_FILE = "home.json"
RESTORING_FILE = "restoring"
DOCUMENTS_FOLDER = "documents"  # those of a backup or of format 1, until the database has adopted them


class _Label(msgspec.Struct):
    format: int
    id: str = ""


class Home:
    """Opening a home creates or upgrades it if need be, and refuses one that a newer reelrank wrote."""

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
        self.upload_counts = root / "web" / "uploads.sqlite"
        self.sessions = root / "web" / "sessions.sqlite"
        self.cookie_secret = root / "web" / "cookie-secret"
        self.title_indexes = root / "web" / "titles"
        self.keys = root / "web" / "keys.json"
        self.documents = root / DOCUMENTS_FOLDER
        self.reserve = Reserve(root / "reserve", root / "locks" / "reserve")

        try:
            if (root / RESTORING_FILE).exists():
                raise ReelrankError(f"A restore into {root} has not finished. Run `reelrank restore` again.")
            with self.lock("home"):
                self.id = self._current_label().id
                gather_documents(root, self.documents, self.id)
        except OSError as error:
            raise ReelrankError(f"Cannot use {root} as a home: {error.strerror}. Set REELRANK_HOME.") from None

    def lock(
        self, name: str, *, shared: bool = False, waiting: str | None = None, refusal: str | None = None
    ) -> AbstractContextManager[int]:
        """For what is this host's alone. `Database.lock` is for what hosts share."""
        return file_lock(self.root / "locks" / name, shared=shared, waiting=waiting, refusal=refusal)

    def is_locked(self, name: str) -> bool:
        return is_busy(self.lock(name, refusal=name))

    def _current_label(self) -> _Label:
        """It is raised before anything else changes, so that an older release keeps out of a half-upgraded home."""
        file = JsonFile(self.root / HOME_FILE, _Label, _Label(0, uuid.uuid4().hex))
        if (label := file.read()).format > FORMAT_VERSION:
            raise ReelrankError(
                f"{self.root} has format {label.format}, and this reelrank reads up to {FORMAT_VERSION}. "
                "Upgrade reelrank."
            )
        if label.format < FORMAT_VERSION:
            if label.format and any(map(self.is_locked, JOB_LOCKS)):
                raise ReelrankError(f"An older reelrank is running in {self.root}. Stop it, and the home is upgraded.")
            file.write(_Label(FORMAT_VERSION, label.id))
        return label
