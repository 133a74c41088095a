"""The embedded log: one partition, in a SQLite table."""

import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from reelrank.db.sqlite import SqliteFile
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import EventLog, EventsLost, Extent, Message, Offsets, Position, Record

_CHUNK_RECORDS = 50_000

# A record's offset is its id less one. AUTOINCREMENT never reuses an id, even once every row is trimmed.
# An erased record keeps its row, without a payload, so that it is not taken for a lost one.
_SCHEMA = """
    CREATE TABLE records (id INTEGER PRIMARY KEY AUTOINCREMENT, logged_ms INTEGER NOT NULL, payload BLOB);
    CREATE TABLE identity AS SELECT 'embedded:' || lower(hex(randomblob(16))) AS log_id
"""


class EmbeddedLog(EventLog):
    def __init__(self, path: Path) -> None:
        self.path = path
        self._sqlite = SqliteFile(path, part="log", synchronous="FULL")

    def __reduce__(self) -> tuple[Any, ...]:
        return EmbeddedLog, (self.path,)

    def append(self, messages: Sequence[Message]) -> Position:
        logged_ms = now_ms()
        with self._file().transaction() as connection:
            connection.executemany(
                "INSERT INTO records (logged_ms, payload) VALUES (?, ?)",
                [(logged_ms, message.payload) for message in messages],
            )
            log_id, end = connection.execute("SELECT log_id, last_insert_rowid() FROM identity").fetchone()
        return Position(log_id, {0: end} if messages else {})

    def extent(self) -> Extent:
        [(log_id, start, end)] = self._file().query(
            """SELECT log_id, (SELECT min(id) - 1 FROM records), coalesce((SELECT seq FROM sqlite_sequence), 0)
            FROM identity"""
        )
        return Extent(log_id, {0: end if start is None else start}, {0: end})

    def read(self, start: Offsets, end: Offsets) -> Iterator[list[Record]]:
        for first in range(start.get(0, 0), end.get(0, 0), _CHUNK_RECORDS):
            until = min(first + _CHUNK_RECORDS, end[0])
            rows = self._file().query(
                "SELECT 0, id - 1, logged_ms, CAST(payload AS BLOB) FROM records WHERE id > ? AND id <= ? ORDER BY id",
                (first, until),
            )
            if len(rows) < until - first and (lost := self.extent().start[0] - first) > 0:
                raise EventsLost(lost)
            yield [Record(*row) for row in rows if row[-1] is not None]

    def trim(self, before: Offsets, older_than_ms: int) -> int:
        """The file keeps its size, and new records fill the room."""
        [(first_recent,)] = self._file().query("SELECT min(id) FROM records WHERE logged_ms >= ?", (older_than_ms,))
        start, end = self.extent().start[0], min(before.get(0, 0), (first_recent or sys.maxsize) - 1)
        for first in range(start, end, _CHUNK_RECORDS):  # in short transactions, since writers wait meanwhile
            with self._file().transaction() as connection:
                connection.execute("DELETE FROM records WHERE id <= ?", (min(first + _CHUNK_RECORDS, end),))
        return max(0, end - start)

    def erase(self, is_unwanted: Callable[[Record], bool]) -> int:
        """Leaves no trace of them in the file, nor of any record that was trimmed."""
        if not self.path.exists():
            return 0
        _, start, end = self.extent()
        ids = [(record.offset + 1,) for records in self.read(start, end) for record in records if is_unwanted(record)]
        with self._file().transaction() as connection:
            connection.executemany("UPDATE records SET payload = NULL WHERE id = ?", ids)
        self._file().scrub()
        return len(ids)

    def close(self) -> None:
        self._sqlite.close()

    def _file(self) -> SqliteFile:
        self._sqlite.create(_SCHEMA)
        return self._sqlite
