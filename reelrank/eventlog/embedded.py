"""The embedded log: one partition, in a SQLite table."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from reelrank.db.sqlite import SqliteFile
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import EventLog, EventsLost, Extent, Message, Offsets, Record

_CHUNK_RECORDS = 50_000

# A record's offset is its id less one. AUTOINCREMENT never reuses an id, even once every row is trimmed.
_SCHEMA = """
    CREATE TABLE records (id INTEGER PRIMARY KEY AUTOINCREMENT, logged_ms INTEGER NOT NULL, payload BLOB NOT NULL);
    CREATE TABLE identity AS SELECT 'embedded:' || lower(hex(randomblob(16))) AS log_id
"""


class EmbeddedLog(EventLog):
    def __init__(self, path: Path) -> None:
        self.path = path
        self._sqlite = SqliteFile(path, part="log", synchronous="FULL")

    def __reduce__(self) -> tuple[Any, ...]:
        return EmbeddedLog, (self.path,)

    def append(self, messages: Sequence[Message]) -> None:
        logged_ms = now_ms()
        with self._file().transaction() as connection:
            connection.executemany(
                "INSERT INTO records (logged_ms, payload) VALUES (?, ?)",
                [(logged_ms, message.payload) for message in messages],
            )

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
            yield list(map(Record._make, rows))

    def close(self) -> None:
        self._sqlite.close()

    def _file(self) -> SqliteFile:
        self._sqlite.create(_SCHEMA)
        return self._sqlite
