"""The SQL database: a SQLite file in the home, or PostgreSQL."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import Connection, Dialect, Engine, Executable, Select, inspect, text
from sqlalchemy.exc import DBAPIError, IntegrityError, StatementError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from reelrank.db.server import Server, hold_lock
from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.system.disk import is_from_full_disk
from reelrank.system.files import is_busy
from reelrank.system.network import Breaker

REVISION = 15  # the newest in migrations/versions

_alembic_in_use = threading.Lock()  # it keeps its context in a global


class Database:
    """It is created, or migrated, on first use. Threads can share it, and it can be used after a fork."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._breaker = Breaker()
        self._checked: object = None
        self.name, self.is_shared = server.name, server.is_shared

    def lock(
        self, name: str, *, shared: bool = False, waiting: str | None = None, refusal: str | None = None
    ) -> AbstractContextManager[object]:
        """Against every process that uses this database. If another holds it: raise `refusal`, or log and wait.

        On PostgreSQL a holder can lose it unawares, so it only spares wasted work. What must be right is a write
        that names the version which it read: see `Document`.
        """
        return self._server.lock(name, shared=shared, waiting=waiting, refusal=refusal)

    def is_locked(self, name: str) -> bool:
        return is_busy(self.lock(name, refusal=name))

    def transaction(self) -> AbstractContextManager[Connection]:
        """For writing. On SQLite it waits its turn for the one write lock; on PostgreSQL see `hold_lock`."""
        return self._begun(writes=True)

    def reading(self) -> AbstractContextManager[Connection]:
        """One snapshot for all its queries. It neither waits for a writer nor makes one wait."""
        return self._begun(writes=False)

    def query(self, statement: Executable, parameters: Mapping[str, Any] | None = None) -> Sequence[Any]:
        """The rows of one read, in one round trip."""
        with self._reporting_outages(), self._connect() as connection:
            try:
                return connection.execute(statement, parameters).all()
            except DBAPIError as error:
                _forgive_stale(connection, error)
                return connection.execute(statement, parameters).all()

    def execute(self, statement: Executable) -> int:
        """One write, as a transaction of its own. Returns the number of rows that it changed."""
        with self.transaction() as connection:
            return connection.execute(statement).rowcount

    def execute_urgently(self, statement: Executable) -> int:
        """`execute`, for a small write that must tell of a full disk. It may use the home's reserve."""
        try:
            return self.execute(statement)
        except Unavailable as error:
            if not is_from_full_disk(error):
                raise
        with self._server.extra_room():
            return self.execute(statement)

    def scrub(self) -> None:
        """On SQLite, leave no trace of deleted rows. PostgreSQL's are for its own VACUUM."""
        with self._reporting_outages(), self._connect() as connection:
            if connection.dialect.name == "sqlite":
                connection.exec_driver_sql("VACUUM")
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def query_often(self, statement: Select[Any], parameters: Mapping[str, Any]) -> Sequence[Any]:
        """`query` at half the cost, for a constant statement whose every value is among `parameters`.

        The rows are the driver's tuples, so on SQLite a truth is 0 or 1.
        """
        with self._breaker.guard(), self._reporting_outages():
            engine = self._migrated_engine()
            pooled: Any = engine.raw_connection()
        sql, order = _compiled(statement, engine.dialect)
        try:
            rows: Sequence[Any] = pooled.execute(sql, [parameters[name] for name in order] or parameters).fetchall()
        except self._server.driver_error:
            pooled.invalidate()
            engine.dispose()  # the pool's other connections are no better
            rows = self.query(statement, parameters)  # which reconnects, or says what is wrong
        finally:
            pooled.close()
        return rows

    def close(self) -> None:
        self._server.close()

    @contextmanager
    def _begun(self, *, writes: bool) -> Iterator[Connection]:
        with self._reporting_outages(), self._connect() as connection:
            try:
                self._server.begin(connection, writes=writes)
            except DBAPIError as error:
                _forgive_stale(connection, error)
                self._server.begin(connection, writes=writes)
            yield connection
            connection.commit()

    def _connect(self) -> Connection:
        with self._breaker.guard(), self._reporting_outages():
            return self._migrated_engine().connect()

    def _migrated_engine(self) -> Engine:
        engine = self._server.engine()
        if engine is not self._checked:
            with engine.connect() as connection:
                self._bring_up_to_date(connection)
            self._checked = engine
        return engine

    def _bring_up_to_date(self, connection: Connection) -> None:
        if (revision := stored_revision(connection)) > REVISION:
            raise ReelrankError(f"{self._server.name} was written by a newer reelrank. Upgrade reelrank.")
        if revision < REVISION:
            self._server.begin(connection, writes=True)
            hold_lock(connection, "migration")
            if stored_revision(connection) < REVISION:
                migrate(connection)
            connection.commit()

    @contextmanager
    def _reporting_outages(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError:
            raise
        except (DBAPIError, PoolTimeout, self._server.driver_error) as error:
            raise self._server.outage(error) from error
        except StatementError as error:  # how SQLAlchemy reports a statement's failure to reconnect
            raise error.orig if isinstance(error.orig, Unavailable) else error from None


@lru_cache(maxsize=64)
def _compiled(statement: Select[Any], dialect: Dialect) -> tuple[str, list[str]]:
    """Its text, and the order of its parameters if the driver takes them by position."""
    compiled = statement.compile(dialect=dialect)
    return compiled.string, compiled.positiontup or []


def _forgive_stale(connection: Connection, error: DBAPIError) -> None:
    """A pooled connection may have outlived its server. The next statement then gets a new one."""
    if not error.connection_invalidated:
        raise error
    connection.rollback()


def stored_revision(connection: Connection) -> int:
    if not inspect(connection).has_table("alembic_version"):
        return 0
    return int(connection.scalar(text("SELECT version_num FROM alembic_version")) or 0)


def migrate(connection: Connection) -> None:
    from alembic import command, config  # slow to import, and seldom needed

    # Alembic reads files, and under spark-submit this package is a zip.
    with _alembic_in_use, TemporaryDirectory() as folder:
        _copy(files("reelrank.db.migrations"), Path(folder))
        alembic = config.Config(attributes={"connection": connection})
        alembic.set_main_option("script_location", folder.replace("%", "%%"))
        command.upgrade(alembic, str(REVISION))


def _copy(source: Traversable, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for entry in source.iterdir():
        if entry.name.endswith(".py"):
            (folder / entry.name).write_bytes(entry.read_bytes())
        elif entry.name == "versions":
            _copy(entry, folder / entry.name)
