"""The embedded log: one partition, in a SQLite table."""

import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import msgspec

from reelrank.db.sqlite import SqliteFile
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import EventLog, EventsLost, Extent, Message, Offsets, Position, Record
from reelrank.eventlog.group_commit import GroupCommit

_CHUNK_RECORDS = 50_000
_STALLED_SECONDS = 15  # longer than a busy disk takes

# A record's offset is its id less one. AUTOINCREMENT never reuses an id, even once every row is trimmed.
# An erased record keeps its row, without a payload, so that it is not taken for a lost one.
_SCHEMA = """
    CREATE TABLE records (id INTEGER PRIMARY KEY AUTOINCREMENT, logged_ms INTEGER NOT NULL, payload BLOB);
    CREATE TABLE identity AS SELECT 'embedded:' || lower(hex(randomblob(16))) AS log_id
"""
# One statement for any number of records, so that the write lock is never held while a thread waits for the GIL.
# It cuts them out of one blob, by a JSON object of where each starts and how long it is.
_INSERT = "INSERT INTO records (logged_ms, payload) SELECT ?, substr(?, key, value) FROM json_each(?)"


class EmbeddedLog(EventLog):
    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = SqliteFile(path, part="log", synchronous="FULL", schema=_SCHEMA)
        self._for_appends = SqliteFile(path, part="log", synchronous="FULL", schema=_SCHEMA)  # no read waits for it
        self._commits = GroupCommit(self._insert, _STALLED_SECONDS)

    def __reduce__(self) -> tuple[Any, ...]:
        return EmbeddedLog, (self.path,)

    def append(self, messages: Sequence[Message]) -> Position:
        return self._commits.submit(messages)

    def extent(self) -> Extent:
        [(log_id, start, end)] = self._file.query(
            """SELECT log_id, (SELECT min(id) - 1 FROM records), coalesce((SELECT seq FROM sqlite_sequence), 0)
            FROM identity"""
        )
        return Extent(log_id, {0: end if start is None else start}, {0: end})

    def read(self, start: Offsets, end: Offsets) -> Iterator[list[Record]]:
        for first in range(start.get(0, 0), end.get(0, 0), _CHUNK_RECORDS):
            until = min(first + _CHUNK_RECORDS, end[0])
            rows = self._file.query(
                "SELECT 0, id - 1, logged_ms, CAST(payload AS BLOB) FROM records WHERE id > ? AND id <= ? ORDER BY id",
                (first, until),
            )
            if len(rows) < until - first and (lost := self.extent().start[0] - first) > 0:
                raise EventsLost(lost)
            yield [Record(*row) for row in rows if row[-1] is not None]

    def trim(self, before: Offsets, older_than_ms: int) -> int:
        """The file keeps its size, and new records fill the room."""
        [(first_recent,)] = self._file.query("SELECT min(id) FROM records WHERE logged_ms >= ?", (older_than_ms,))
        start, end = self.extent().start[0], min(before.get(0, 0), (first_recent or sys.maxsize) - 1)
        for first in range(start, end, _CHUNK_RECORDS):  # in short transactions, since writers wait meanwhile
            with self._file.transaction() as connection:
                connection.execute("DELETE FROM records WHERE id <= ?", (min(first + _CHUNK_RECORDS, end),))
        return max(0, end - start)

    def erase(self, is_unwanted: Callable[[Record], bool]) -> int:
        """Leaves no trace of them in the file, nor of any record that was trimmed."""
        if not self.path.exists():
            return 0
        _, start, end = self.extent()
        ids = [(record.offset + 1,) for records in self.read(start, end) for record in records if is_unwanted(record)]
        with self._file.transaction() as connection:
            connection.executemany("UPDATE records SET payload = NULL WHERE id = ?", ids)
        self._file.scrub()
        return len(ids)

    def close(self) -> None:
        self._file.close()
        self._for_appends.close()

    def _insert(self, group: list[Sequence[Message]]) -> list[Position]:
        payloads = [message.payload for messages in group for message in messages]
        lengths = [len(payload) for payload in payloads]
        starts = accumulate((length + 1 for length in lengths), initial=1)
        spans = msgspec.json.encode(dict(zip(starts, lengths, strict=False))).decode()
        with self._for_appends.connection() as connection:
            connection.execute(_INSERT, (now_ms(), b"\n".join([*payloads, b""]), spans))
            [(log_id, last_id)] = connection.execute("SELECT log_id, last_insert_rowid() FROM identity")
        ends = (last_id - len(payloads) + count for count in accumulate(map(len, group)))
        return [Position(log_id, {0: end} if messages else {}) for messages, end in zip(group, ends, strict=True)]
