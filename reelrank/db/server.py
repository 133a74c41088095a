"""What differs between SQLite and PostgreSQL."""

import json
import os
import threading
import zlib
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from sqlalchemy import Connection, Engine, QueuePool, Table, create_engine, func, insert, select
from sqlalchemy.dialects import postgresql, sqlite

from reelrank.domain.errors import Unavailable

_POOLED = 8  # as many as a web worker has threads
_MOST_CONNECTIONS = 24  # a thread can hold a transaction and query beside it
_inherited: list[Engine] = []  # never closed, since their connections are the parent process's


class Server(ABC):
    """Its connections commit each statement by itself, until `begin`."""

    name: str  # for messages, so without a password
    driver_error: type[Exception]
    is_shared: bool  # whether other hosts can reach it

    def __init__(self, dialect: str) -> None:
        self._dialect = dialect
        self._lock = threading.Lock()
        self._engine: Engine | None = None
        self._made_for: Hashable = None
        self._owner_pid = 0

    @abstractmethod
    def begin(self, connection: Connection, *, writes: bool) -> None: ...

    @abstractmethod
    def lock(
        self, name: str, *, shared: bool, waiting: str | None, refusal: str | None
    ) -> AbstractContextManager[object]: ...

    @abstractmethod
    def _open(self) -> Any:
        """A new connection of the driver's."""

    def extra_room(self) -> AbstractContextManager[None]:
        """For a write that its full disk has refused."""
        return nullcontext()

    def _identity(self) -> Hashable:
        """When this changes, the pooled connections are of no more use."""
        return os.getpid()

    def engine(self) -> Engine:
        identity = self._identity()
        with self._lock:
            if self._engine is None or identity != self._made_for:
                self._release()
                self._engine = create_engine(
                    f"{self._dialect}://",
                    creator=self._open,
                    poolclass=QueuePool,
                    pool_size=_POOLED,
                    max_overflow=_MOST_CONNECTIONS - _POOLED,
                    pool_use_lifo=True,
                    hide_parameters=True,
                    json_serializer=strict_json,
                )
                self._made_for, self._owner_pid = identity, os.getpid()
            return self._engine

    def outage(self, error: Exception) -> Unavailable:
        cause = str(getattr(error, "orig", error)).partition("\n")[0].rstrip(".")  # further lines can quote rows
        return Unavailable("database", f"Cannot use {self.name}: {cause}.")

    def close(self) -> None:
        with self._lock:
            self._release()

    def _release(self) -> None:
        if self._engine and self._owner_pid == os.getpid():
            self._engine.dispose()
        elif self._engine:
            _inherited.append(self._engine)
        self._engine = None


def hold_lock(connection: Connection, name: str, *, shared: bool = False) -> None:
    """Until the transaction ends, against every host. On SQLite a writing transaction is alone anyway."""
    if connection.dialect.name == "postgresql":
        take = func.pg_advisory_xact_lock_shared if shared else func.pg_advisory_xact_lock
        connection.execute(select(take(lock_key(name))))


def lock_key(name: str) -> int:
    return zlib.crc32(f"reelrank {name}".encode())


def upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An insert that has `on_conflict_do_update` and `on_conflict_do_nothing`."""
    return postgresql.insert(table) if connection.dialect.name == "postgresql" else sqlite.insert(table)


def insert_numbered(connection: Connection, table: Table, row: Mapping[str, Any]) -> int:
    """Returns the number that the row was given. RHEL 9's SQLite, 3.34, has no RETURNING."""
    key: Any = connection.execute(insert(table), row).inserted_primary_key
    return int(key[0])


def insert_if_new(connection: Connection, table: Table, row: Mapping[str, Any]) -> bool:
    statement = upsert(connection, table).values(row).on_conflict_do_nothing()
    return connection.execute(statement.execution_options(preserve_rowcount=True)).rowcount == 1


def allow_long_pauses(connection: Connection) -> None:
    """For a transaction that waits for other work. PostgreSQL would take its client for frozen."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '1h'")


def strict_json(value: object) -> str:
    """NaN and the infinities become null. They are not JSON, and PostgreSQL refuses them."""
    try:
        return json.dumps(value, allow_nan=False)
    except ValueError:
        return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None))
