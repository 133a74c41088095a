"""The SQL database as a SQLite file in the home."""

import os
import sqlite3
from collections.abc import Hashable
from contextlib import AbstractContextManager, closing

from sqlalchemy import Connection

from reelrank.db.server import Server
from reelrank.system.home import Home

_BUSY_SECONDS = 300  # far longer than the longest write: an import of reviews building one index


class EmbeddedServer(Server):
    driver_error = sqlite3.DatabaseError
    is_shared = False

    def __init__(self, home: Home) -> None:
        super().__init__("sqlite")
        self._home = home
        self._path = home.database
        self.name = str(self._path)

    def begin(self, connection: Connection, *, writes: bool) -> None:
        if not writes:
            connection.exec_driver_sql("BEGIN")
            return
        # SQLite's waiters poll, so a busy writer would take the lock back before they saw it free. Here it has to
        # get past whoever is waiting.
        with self._home.lock("database-queue"):
            connection.exec_driver_sql("BEGIN IMMEDIATE")

    def lock(
        self, name: str, *, shared: bool, waiting: str | None, refusal: str | None
    ) -> AbstractContextManager[object]:
        return self._home.lock(name, shared=shared, waiting=waiting, refusal=refusal)

    def extra_room(self) -> AbstractContextManager[None]:
        return self._home.reserve.lent()

    def _identity(self) -> Hashable:
        """The file can be replaced or removed under a running process."""
        try:
            return os.getpid(), self._path.stat().st_ino
        except FileNotFoundError:
            self._open().close()
            return self._identity()

    def _open(self) -> sqlite3.Connection:
        # Two processes that switch a new file to WAL at once can fail without waiting.
        with self._home.lock("database"), closing(sqlite3.connect(self._path, _BUSY_SECONDS)) as first:
            first.execute("PRAGMA journal_mode = WAL")
        connection = sqlite3.connect(self._path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA journal_size_limit = 67108864")
        return connection
