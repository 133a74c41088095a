"""The limit on keyless writes. The counts are in a file, so that all of a home's workers share them."""

import math
from collections.abc import Collection
from pathlib import Path

from werkzeug.exceptions import TooManyRequests

from reelrank.db.sqlite import SqliteFile
from reelrank.domain.times import now_ms

_MINUTE_MS = 60_000

_SCHEMA = """
    CREATE TABLE minutes (writer TEXT PRIMARY KEY, writes INTEGER NOT NULL, began_ms INTEGER NOT NULL) WITHOUT ROWID;
    CREATE INDEX minutes_by_start ON minutes (began_ms)
"""
_COUNT_WRITE = """
    INSERT INTO minutes VALUES (?, 1, ?) ON CONFLICT (writer) DO UPDATE SET writes = writes + 1
    RETURNING writes, began_ms
"""


class WriteLimit:
    """A writer's minute begins with their first write."""

    def __init__(self, path: Path, writes_per_minute: int) -> None:
        self._file = SqliteFile(path, part="rate limiter", synchronous="NORMAL")
        self._writes_per_minute = writes_per_minute

    def charge(self, writers: Collection[str]) -> None:
        """Count one write against each. If any has none left, count nothing and raise a 429."""
        self._file.create(_SCHEMA)
        with self._file.transaction() as connection:
            now = now_ms()
            # A minute that begins in the future means that the clock was set back.
            connection.execute("DELETE FROM minutes WHERE began_ms <= ? OR began_ms > ?", (now - _MINUTE_MS, now))
            for writer in writers:
                [(writes, began_ms)] = connection.execute(_COUNT_WRITE, (writer, now))
                if writes > self._writes_per_minute:
                    seconds = math.ceil((began_ms + _MINUTE_MS - now) / 1000)
                    raise TooManyRequests(
                        f"Too many writes for {writer}: the limit is {self._writes_per_minute} a minute. "
                        f"Try again in {seconds} s.",
                        retry_after=seconds,
                    )

    def forget(self, writer: str) -> None:
        """Leaves no trace of them in the file."""
        if self._file.path.exists():
            self._file.query("DELETE FROM minutes WHERE writer = ?", (writer,))
            self._file.scrub()
