"""One SQLite file shared by several processes, under the embedded log and store."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from reelrank.domain.errors import Unavailable

_BUSY_SECONDS = 120  # executors queue for the one write lock while they stage a generation


class SqliteFile:
    """Connects on first use, so make it before a fork and use it after. Notices when the file is replaced.

    One with a `schema` is made whenever it is missing. Using any other that is missing raises `FileNotFoundError`.
    """

    def __init__(self, path: Path, *, part: str, synchronous: Literal["NORMAL", "FULL"], schema: str = "") -> None:
        self.path = path
        self._part = part
        self._synchronous = synchronous
        self._schema = schema
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._inode = 0

    def create(self, schema: str) -> None:
        """Make the file unless it exists. No process ever sees it without its schema."""
        if self.path.exists():
            return
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=self.path.parent, prefix=".") as folder:
                draft = Path(folder, self.path.name)
                with closing(sqlite3.connect(draft)) as connection:
                    connection.executescript(f"BEGIN; {schema}; COMMIT; PRAGMA journal_mode = WAL")
                with suppress(FileExistsError):  # another process made it first
                    self.path.hardlink_to(draft)
        except (OSError, sqlite3.DatabaseError) as error:
            raise self._unavailable(error) from error

    def query(self, sql: str, parameters: Any = ()) -> list[Any]:
        with self._lock:
            try:
                return self._connect().execute(sql, parameters).fetchall()
            except sqlite3.DatabaseError as error:
                raise self._unavailable(error) from error

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        """For this thread alone. Each statement commits by itself."""
        with self._lock:
            try:
                yield self._connect()
            except sqlite3.DatabaseError as error:
                raise self._unavailable(error) from error

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self.connection() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def scrub(self) -> None:
        """Deleted rows linger in free pages and in the write-ahead log until this is called."""
        self.query("VACUUM")
        self.query("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    def delete(self) -> None:
        self.close()
        for suffix in ("", "-wal", "-shm"):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)

    def _connect(self) -> sqlite3.Connection:
        if self._schema:
            self.create(self._schema)
        inode = self.path.stat().st_ino
        if self._connection is None or inode != self._inode:
            self.close()
            connection = sqlite3.connect(
                f"{self.path.as_uri()}?mode=rw", _BUSY_SECONDS, uri=True, isolation_level=None, check_same_thread=False
            )
            connection.execute(f"PRAGMA synchronous = {self._synchronous}")
            connection.execute("PRAGMA cache_size = -65536")
            connection.execute("PRAGMA journal_size_limit = 16777216")
            self._connection, self._inode = connection, inode
        return self._connection

    def _unavailable(self, error: Exception) -> Unavailable:
        return Unavailable(self._part, f"The embedded {self._part} cannot use {self.path.name}: {error}.")
