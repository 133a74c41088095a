"""Bringing the SQL database up to date."""

import threading
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection, inspect, text

REVISION = 5  # the newest in migrations/versions

_alembic_in_use = threading.Lock()  # it keeps its context in a global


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
