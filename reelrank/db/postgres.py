"""The SQL database on a PostgreSQL server."""

from typing import Any

import psycopg
from psycopg.adapt import Dumper
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.json import set_json_dumps
from sqlalchemy import Connection

from reelrank.db.server import Server, strict_json
from reelrank.domain.errors import ReelrankError

# So that a server that has gone is noticed within seconds. The URL can override each.
_DEFAULTS = {
    "application_name": "reelrank",
    "connect_timeout": 3,
    "keepalives_idle": 3,
    "keepalives_interval": 1,
    "keepalives_count": 3,
}


class PostgresServer(Server):
    driver_error = psycopg.Error

    def __init__(self, url: str) -> None:
        super().__init__("postgresql+psycopg")
        self._options: dict[str, Any] = _DEFAULTS | _parsed(url) | {"client_encoding": "utf8"}
        host, port, name = (self._options.get(part) for part in ("host", "port", "dbname"))
        self.name = f"PostgreSQL at {host or 'localhost'}:{port or 5432}/{name or ''}"

    def begin(self, connection: Connection, *, writes: bool) -> None:
        connection.exec_driver_sql("BEGIN" if writes else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def _open(self) -> psycopg.Connection[Any]:
        connection = psycopg.connect(autocommit=True, **self._options)
        connection.adapters.register_dumper(str, _TextDumper)
        set_json_dumps(strict_json, connection)
        return connection


class _TextDumper(Dumper):
    """PostgreSQL's text cannot hold NUL, so the symbol for it is stored. JSON columns keep it as it is."""

    def dump(self, obj: str) -> bytes:
        return obj.replace("\0", "\N{SYMBOL FOR NULL}").encode(errors="backslashreplace")


def _parsed(url: str) -> dict[str, Any]:
    try:
        parts = conninfo_to_dict(url)
        # A bare @ or / in a password moves the rest of it into a part that messages show.
        if not any("@" in str(parts.get(part, "")) for part in ("host", "port", "dbname")):
            return parts
    except (psycopg.Error, UnicodeError):
        pass
    raise ReelrankError(
        "REELRANK_DB is not understood. Write it as postgresql://USER:PASSWORD@HOST:5432/NAME, "
        "with any @, / or % in the password as %40, %2F or %25."
    )
