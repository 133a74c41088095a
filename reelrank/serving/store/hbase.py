"""The store on HBase: a table `PREFIX_NAMESPACE_NAME` for each of ours, with its values in one column."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import happybase
from Hbase_thrift import AlreadyExists, BatchMutation, Mutation, TScan  # importing happybase generates this module
from Hbase_thrift import IOError as ServerError

from reelrank.serving.store.base import NoSuchTable, Row, Stamp, Store, Table, prefix_end
from reelrank.serving.store.hbase_gateway import Gateway
from reelrank.system.network import Address, Patience

COLUMN = b"d:v"

# The Thrift gateway's own defaults are three versions, no block cache and no bloom filter.
_FAMILIES = {"d": {"max_versions": 1, "block_cache_enabled": True, "bloom_filter_type": "ROW"}}
_ROWS_PER_CALL = 2000
_BYTES_PER_CALL = 4 << 20
_PARALLEL_TABLE_CHANGES = 12  # each takes most of a second, nearly all of it waiting


class HBaseStore(Store):
    is_remote = True

    def __init__(self, address: Address, prefix: str, patient: bool = True, has_answered: bool = False) -> None:
        self._arguments = address, prefix, patient
        self._prefix = prefix
        self._patience = Patience(patient=patient, has_answered=has_answered)
        self.gateway = Gateway(address, self._patience)

    def __reduce__(self) -> tuple[Any, ...]:
        return HBaseStore, (*self._arguments, self._patience.has_answered)  # so that a task waits out a restart too

    def create(self, namespace: str, tables: Sequence[str], with_large_rows: Collection[str] = ()) -> None:
        wanted = {self._name(namespace, table) for table in tables}
        self._in_parallel(_create_table, wanted - self._existing())

    def drop(self, namespace: str) -> None:
        self._in_parallel(_drop_table, [name for name in self._existing() if self._namespace_of(name) == namespace])

    def namespaces(self) -> set[str]:
        return {namespace for name in self._existing() if (namespace := self._namespace_of(name))}

    def table(self, namespace: str, name: str) -> Table:
        return HBaseTable(self, self._name(namespace, name))

    def close(self) -> None:
        self.gateway.close()

    def _name(self, namespace: str, table: str) -> str:
        return f"{self._prefix}_{namespace}_{table}"

    def _namespace_of(self, name: str) -> str | None:
        """Exactly two parts follow the prefix, so the site `a` never takes the tables of `a_b` for its own."""
        match = re.fullmatch(rf"{self._prefix}_([a-z0-9]+)_[a-z]+", name)
        return match[1] if match else None

    def _existing(self) -> set[str]:
        return {name.decode() for name in self.gateway.call(happybase.Connection.tables)}

    def _in_parallel(self, change: Callable[[str, happybase.Connection], None], names: Iterable[str]) -> None:
        def apply(name: str) -> None:
            with suppress(NoSuchTable):  # another process dropped it first
                self.gateway.call(partial(change, name))

        with ThreadPoolExecutor(_PARALLEL_TABLE_CHANGES) as pool:
            list(pool.map(apply, names))


class HBaseTable(Table):
    def __init__(self, store: HBaseStore, name: str) -> None:
        self._store = store
        self._name = name

    def get_many(self, keys: Collection[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        for chunk in _chunks(dict.fromkeys(keys)):
            found.update(self._store.gateway.call(partial(self._get, list(chunk))))
        return found

    def put(self, rows: Mapping[bytes, bytes], stamp: Stamp | None = None) -> None:
        self._mutate(rows, stamp)

    def delete(self, keys: Collection[bytes], stamp: Stamp | None = None) -> None:
        self._mutate(dict.fromkeys(keys), stamp)

    def swap(self, key: bytes, expected: bytes | None, value: bytes) -> bool:
        attempts = 0

        def check_and_put(connection: happybase.Connection) -> bool:
            nonlocal attempts
            attempts += 1
            with self._noticing_a_drop(connection):
                mutation = Mutation(column=COLUMN, value=value)
                return bool(connection.client.checkAndPut(self._name.encode(), key, COLUMN, expected, mutation, {}))

        # An earlier attempt, whose reply was lost, may be what the last one found there.
        return self._store.gateway.call(check_and_put) or (attempts > 1 and self.get(key) == value)

    def page(self, prefix: bytes, after: bytes | None, reverse: bool, limit: int) -> list[Row]:
        # HBase includes the start and excludes the stop, whichever way it scans.
        if reverse:
            start = prefix_end(prefix) if after is None else min(after, prefix_end(prefix))
            stop = prefix and prefix_end(prefix[:-1] + bytes([prefix[-1] - 1]))
        else:
            start, stop = max(prefix, after or b""), prefix_end(prefix)
        fetched = limit + (after is not None)

        def scan(connection: happybase.Connection) -> list[Row]:
            """happybase's own would make one more call, to be told that there are no more rows."""
            wanted = TScan(start, stop or None, columns=[COLUMN], caching=fetched, reversed=reverse)
            scanner = connection.client.scannerOpenWithScan(self._name.encode(), wanted, {})
            try:
                found = connection.client.scannerGetList(scanner, fetched)
            finally:
                connection.client.scannerClose(scanner)
            return [(result.row, result.columns[COLUMN].value) for result in found if result.row != after]

        return self._store.gateway.call(scan)[:limit]

    def _get(self, keys: list[bytes], connection: happybase.Connection) -> list[Row]:
        found = connection.client.getRowsWithColumns(self._name.encode(), keys, [COLUMN], {})
        return [(result.row, result.columns[COLUMN].value) for result in found]

    def _mutate(self, rows: Mapping[bytes, bytes | None], stamp: Stamp | None) -> None:
        """Either all puts or all deletes (None). The step is their timestamp, and HBase lets the highest win."""
        for chunk in _chunks(rows):
            self._store.gateway.call(partial(self._send, chunk, stamp.step if stamp else 0))

    def _send(self, rows: Mapping[bytes, bytes | None], timestamp: int, connection: happybase.Connection) -> None:
        mutations = [BatchMutation(key, [Mutation(value is None, COLUMN, value)]) for key, value in rows.items()]
        with self._noticing_a_drop(connection):
            connection.client.mutateRowsTs(self._name.encode(), mutations, timestamp, {})

    @contextmanager
    def _noticing_a_drop(self, connection: happybase.Connection) -> Iterator[None]:
        try:
            yield
        except ServerError:
            if self._name.encode() not in connection.tables():  # unlike a read's error, a write's does not say so
                raise NoSuchTable(self._name) from None
            raise


def _chunks(rows: Mapping[bytes, bytes | None]) -> Iterator[dict[bytes, bytes | None]]:
    """In order, which saves the region server a third of its work, and sends each chunk to few regions."""
    chunk: dict[bytes, bytes | None] = {}
    size = 0
    for key in sorted(rows):
        chunk[key] = value = rows[key]
        size += len(key) + len(value or b"")
        if len(chunk) == _ROWS_PER_CALL or size >= _BYTES_PER_CALL:
            yield chunk
            chunk, size = {}, 0
    if chunk:
        yield chunk


def _create_table(name: str, connection: happybase.Connection) -> None:
    with suppress(AlreadyExists):
        connection.create_table(name, _FAMILIES)


def _drop_table(name: str, connection: happybase.Connection) -> None:
    if name.encode() in connection.tables():
        connection.delete_table(name, disable=True)
