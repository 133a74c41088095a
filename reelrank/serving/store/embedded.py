"""The embedded store: a SQLite file for each namespace, so dropping a generation frees its disk at once."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from reelrank.db.sqlite import SqliteFile
from reelrank.serving.store.base import MAX_PAGE_ROWS, NoSuchTable, Row, Stamp, Store, Table, prefix_end

_KEYS_A_STATEMENT = 400
_PAGE_SIZE = "PRAGMA page_size = 8192"  # a user's pack is often half of the usual page

# A step begins only when the one before it is complete. So each shard's latest stamp is enough to refuse a late
# write, and rows need neither stamps nor delete markers of their own.
_STAMPS = "CREATE TABLE stamps (shard INTEGER PRIMARY KEY, step INTEGER NOT NULL)"
_RAISE_STAMP = """
    INSERT INTO stamps VALUES (?, ?) ON CONFLICT (shard) DO UPDATE SET step = excluded.step WHERE step <= excluded.step
"""


class EmbeddedTable(Table):
    def __init__(self, file: SqliteFile, name: str) -> None:
        self._file = file
        self._name = f'"{name}"'

    def get(self, key: bytes) -> bytes | None:
        rows = self._select("key = ?", (key,))
        return rows[0][1] if rows else None

    def get_many(self, keys: Collection[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        for chunk in _in_order(keys):
            found.update(self._select(f"key IN ({','.join('?' * len(chunk))})", chunk))
        return found

    def put(self, rows: Mapping[bytes, bytes], stamp: Stamp | None = None) -> None:
        if rows:
            chunks = [[cell for key in chunk for cell in (key, rows[key])] for chunk in _in_order(rows)]
            self._write(((_upsert(self._name, len(cells) // 2), cells) for cells in chunks), stamp)

    def delete(self, keys: Collection[bytes], stamp: Stamp | None = None) -> None:
        if keys:
            delete = f"DELETE FROM {self._name} WHERE key IN "
            self._write(((f"{delete}({','.join('?' * len(chunk))})", chunk) for chunk in _in_order(keys)), stamp)

    def swap(self, key: bytes, expected: bytes | None, value: bytes) -> bool:
        with self._transaction() as connection:
            if expected is None:
                return (
                    connection.execute(f"INSERT OR IGNORE INTO {self._name} VALUES (?, ?)", (key, value)).rowcount > 0
                )
            statement = f"UPDATE {self._name} SET value = ? WHERE key = ? AND value = ?"
            return connection.execute(statement, (value, key, expected)).rowcount > 0

    def page(self, prefix: bytes, after: bytes | None, reverse: bool, limit: int) -> list[Row]:
        low, high = prefix, prefix_end(prefix)
        if after is not None:
            low, high = (low, min(high, after)) if reverse else (max(low, after + b"\0"), high)
        rows = self._select(
            f"key >= ? AND key < ? ORDER BY key {'DESC' if reverse else ''} LIMIT ?", (low, high, limit)
        )
        if len(rows) >= MAX_PAGE_ROWS:  # a long scan would fill the cache with pages that nobody reads again
            self._file.query("PRAGMA shrink_memory")
        return rows

    def _select(self, condition: str, parameters: Sequence[bytes | int]) -> list[Row]:
        try:
            return self._file.query(f"SELECT key, value FROM {self._name} WHERE {condition}", parameters)
        except FileNotFoundError:
            raise NoSuchTable(self._file.path.stem) from None

    def _write(self, statements: Iterable[tuple[str, Sequence[bytes]]], stamp: Stamp | None) -> None:
        with self._transaction() as connection:
            if stamp is None or connection.execute(_RAISE_STAMP, stamp).rowcount:
                for statement in statements:
                    connection.execute(*statement)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._file.transaction() as connection:
                yield connection
        except FileNotFoundError:
            raise NoSuchTable(self._file.path.stem) from None


class EmbeddedStore(Store):
    is_remote = False

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[str, SqliteFile] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return EmbeddedStore, (self._folder,)

    def create(self, namespace: str, tables: Sequence[str], with_large_rows: Collection[str] = ()) -> None:
        definitions = (_definition(table, table in with_large_rows) for table in tables)
        self._file(namespace).create("; ".join([_PAGE_SIZE, _STAMPS, *definitions]))

    def drop(self, namespace: str) -> None:
        self._file(namespace).delete()

    def namespaces(self) -> set[str]:
        return {path.stem for path in self._folder.glob("*.sqlite")}

    def table(self, namespace: str, name: str) -> Table:
        return EmbeddedTable(self._file(namespace), name)

    def close(self) -> None:
        for file in list(self._files.values()):
            file.close()

    def _file(self, namespace: str) -> SqliteFile:
        if (file := self._files.get(namespace)) is None:
            # A new generation: let go of the old ones, whose disk an open handle would keep.
            self.close()
            self._files = {name: file for name, file in list(self._files.items()) if file.path.exists()}
            # A power cut may lose the last writes, but in order, and the log replays them.
            file = SqliteFile(self._folder / f"{namespace}.sqlite", part="store", synchronous="NORMAL")
            self._files[namespace] = file
        return file


def _in_order(keys: Iterable[bytes]) -> list[list[bytes]]:
    """A statement's worth at a time. Neighbouring keys share their pages."""
    ordered = sorted(keys)
    return [ordered[start : start + _KEYS_A_STATEMENT] for start in range(0, len(ordered), _KEYS_A_STATEMENT)]


def _upsert(table: str, rows: int) -> str:
    """Unlike REPLACE, it leaves a row where it is, and so writes no page of the index."""
    values = ",".join(["(?, ?)"] * rows)
    return f"INSERT INTO {table} VALUES {values} ON CONFLICT (key) DO UPDATE SET value = excluded.value"


def _definition(table: str, has_large_rows: bool) -> str:
    # Without a rowid, whole rows fill the tree's inner pages too. That suits only small rows.
    layout = "" if has_large_rows else "WITHOUT ROWID"
    return f'CREATE TABLE "{table}" (key BLOB PRIMARY KEY, value BLOB NOT NULL) {layout}'
