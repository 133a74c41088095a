"""The SQL database that holds what reelrank knows of its own work."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, event, inspect, text
from sqlalchemy.exc import DatabaseError, IntegrityError

from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.domain.home import Home
from reelrank.domain.settings import Settings

REVISION = 5  # the newest in migrations/versions


class Database:
    """It is created, or migrated, on first use."""

    def __init__(self, settings: Settings) -> None:
        self._home = Home(settings.home)
        self._path = self._home.root / "reelrank.sqlite"

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except IntegrityError:
            raise
        except DatabaseError as error:
            raise Unavailable("database", f"Cannot use {self._path}: {error.orig}.") from error

    @cached_property
    def _engine(self) -> Engine:
        url = URL.create("sqlite", database=str(self._path))
        engine = create_engine(url, poolclass=NullPool, connect_args={"timeout": 30})
        event.listen(engine, "connect", _configure)
        # Python's own BEGIN comes only before a write, which leaves schema changes and reads outside the transaction.
        event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN IMMEDIATE"))
        with self._home.lock("database"), engine.begin() as connection:
            if (revision := _revision(connection)) > REVISION:
                raise ReelrankError(f"{self._path} was written by a newer reelrank. Upgrade reelrank.")
            if revision < REVISION:
                _migrate(connection)
        return engine


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None


def _revision(connection: Connection) -> int:
    if not inspect(connection).has_table("alembic_version"):
        return 0
    return int(connection.scalar(text("SELECT version_num FROM alembic_version")) or 0)


def _migrate(connection: Connection) -> None:
    from alembic import command, config  # slow to import, and seldom needed

    # Alembic reads files, and under spark-submit this package is a zip.
    with TemporaryDirectory() as folder:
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
