"""Filling tables quickly: rows go by each database's bulk path, and indexes are left until the end."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv
from sqlalchemy import Connection, Table, func, inspect, select
from sqlalchemy.schema import CreateIndex, DropIndex

from reelrank.db.database import Database
from reelrank.db.server import hold_lock
from reelrank.features.reviews.tables import FIRST_POSTED_ID

logger = logging.getLogger(__name__)

_ARROW_TYPES = {int: pa.int64(), str: pa.string(), bool: pa.bool_()}
_DENSE = 3  # ids that fill a third of their range are read as that range

IN_USE_ROWS = 10_000


class Bulk(ABC):
    room_to_sort: str  # SQL that gives `CREATE INDEX` more memory
    _listed: str  # SQL for a column's values as a JSON array

    def __init__(self, connection: Connection) -> None:
        self._driver: Any = connection.connection.driver_connection

    @abstractmethod
    def insert(self, table: Table, rows: pa.Table) -> None: ...

    @abstractmethod
    def _among(self, keys: pa.Array) -> str:
        """SQL for the set that one parameter, a JSON array, holds."""

    def fetch(self, table: Table, names: Sequence[str], keys: pa.Array) -> pa.Table:
        """The rows whose first named column is among `keys`, and perhaps some between them."""
        low, high = (bound.as_py() for bound in pc.min_max(keys).values())
        if isinstance(low, int) and high - low < _DENSE * len(keys):
            condition, parameters = f"BETWEEN {low} AND {high}", []
        else:
            condition, parameters = f"IN {self._among(keys)}", [_as_json(pc.unique(keys))]
        # One array for each column is several times as fast as a Python tuple for each row.
        lists = ", ".join(self._listed.format(name) for name in names)
        query = f"SELECT {lists} FROM {table.name} WHERE {names[0]} {condition}"
        columns = (
            pa.array(msgspec.json.decode(text or "[]")).cast(_ARROW_TYPES[table.c[name].type.python_type])
            for name, text in zip(names, self._driver.execute(query, parameters).fetchone(), strict=True)
        )
        return pa.table(list(columns), names=list(names))

    def add_up(self, table: Table, changes: pa.Table) -> None:
        """Add to the counts of a table of totals, whose first column is its key. Nothing else may be writing it."""
        key, *counts = names = table.c.keys()
        if not len(changes):
            return
        changes = _summed(changes, key, counts)
        stored = self.fetch(table, names, changes[key])
        if len(stored):
            self._driver.execute(
                f"DELETE FROM {table.name} WHERE {key} IN {self._among(stored[key])}", [_as_json(stored[key])]
            )
            changes = _summed(pa.concat_tables([stored, changes]), key, counts)
        self.insert(table, changes.sort_by(key))


class _SqliteBulk(Bulk):
    room_to_sort = "PRAGMA cache_size = -131072"
    _listed = "json_group_array({})"
    _PARAMETERS = 999  # the fewest that any build allows in a statement

    def insert(self, table: Table, rows: pa.Table) -> None:
        """Many rows to a statement, which halves the cost of one at a time."""
        width = rows.num_columns
        cells: list[object] = [None] * (len(rows) * width)
        for index, column in enumerate(rows.columns):
            cells[index::width] = _as_list(column)
        size = self._PARAMETERS // width * width
        head, row = f"INSERT INTO {table.name} ({', '.join(rows.column_names)}) VALUES ", f"({','.join('?' * width)})"
        whole = len(cells) // size * size
        batches = (cells[start : start + size] for start in range(0, whole, size))
        self._driver.executemany(head + ",".join([row] * (size // width)), batches)
        if rest := cells[whole:]:
            self._driver.execute(head + ",".join([row] * (len(rest) // width)), rest)

    def _among(self, keys: pa.Array) -> str:
        return "(SELECT value FROM json_each(?))"


class _PostgresBulk(Bulk):
    room_to_sort = "SET LOCAL maintenance_work_mem = '128MB'"
    _listed = "array_to_json(array_agg({}))::text"

    def insert(self, table: Table, rows: pa.Table) -> None:
        text = pa.BufferOutputStream()
        csv.write_csv(rows, text, csv.WriteOptions(include_header=False, batch_size=8192))
        command = f"COPY {table.name} ({', '.join(rows.column_names)}) FROM STDIN (FORMAT csv)"
        with closing(self._driver.cursor()) as cursor, cursor.copy(command) as copy:
            copy.write(memoryview(text.getvalue()))
        if "id" in table.c and table.c.id.identity and (highest := pc.max(rows["id"]).as_py() or 0) >= FIRST_POSTED_ID:
            counter = f"pg_get_serial_sequence('{table.name}', 'id')"
            self._driver.execute(f"SELECT setval({counter}, greatest({highest}, nextval({counter})))")

    def _among(self, keys: pa.Array) -> str:
        key_type = "text" if pa.types.is_string(keys.type) else "bigint"
        return f"(SELECT value::{key_type} FROM json_array_elements_text(%s::json))"


def bulk_path(connection: Connection) -> Bulk:
    return _PostgresBulk(connection) if connection.dialect.name == "postgresql" else _SqliteBulk(connection)


def _summed(rows: pa.Table, key: str, counts: list[str]) -> pa.Table:
    sums = rows.group_by(key, use_threads=False).aggregate([(name, "sum") for name in counts])
    return pa.table({key: sums[key]} | {name: sums[f"{name}_sum"].cast(pa.int64()) for name in counts})


def _as_json(keys: pa.Array) -> str:
    return msgspec.json.encode(_as_list(keys)).decode()


def _as_list(column: pa.Array) -> list[object]:
    """Truths become 0 and 1: the driver looks for an adapter for each `bool` that it is given."""
    column = column.cast(pa.int8()) if pa.types.is_boolean(column.type) else column
    is_plain = not column.null_count or pa.types.is_string(column.type)
    cells: list[object] = np.asarray(column).tolist() if is_plain else column.to_pylist()
    return cells


def drop_indexes_unless_in_use(database: Database, table: Table) -> None:
    """A table that already holds much has readers, who need its indexes more than the import needs the speed."""
    some = select(table.c.id).limit(IN_USE_ROWS).subquery()
    if database.query(select(func.count()).select_from(some))[0][0] < IN_USE_ROWS:
        with database.transaction() as connection:
            for index in table.indexes:
                connection.execute(DropIndex(index, if_exists=True))


def build_missing_indexes(database: Database, table: Table) -> None:
    """Each in a transaction of its own, so that other writers get their turn in between."""
    with database.reading() as connection:
        present = {index["name"] for index in inspect(connection).get_indexes(table.name)}
    for index in sorted((index for index in table.indexes if index.name not in present), key=lambda it: str(it.name)):
        logger.info("Building the index %s", index.name)
        with database.transaction() as connection:
            hold_lock(connection, "review indexes")
            connection.exec_driver_sql(bulk_path(connection).room_to_sort)
            connection.execute(CreateIndex(index, if_not_exists=True))


def refresh_statistics(database: Database, *tables: Table) -> None:
    """PostgreSQL plans by what it last saw of a table. SQLite's plans here need no statistics."""
    with database.transaction() as connection:
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql(f"ANALYZE {', '.join(table.name for table in tables)}")
