"""A PostgreSQL table or query, copied batch by batch to a file that is then read like any other."""

import logging
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq

from reelrank.data_prep.sources.paths import Source
from reelrank.domain.errors import ReelrankError, short_reason
from reelrank.system.network import needing_extra

if TYPE_CHECKING:
    from adbc_driver_manager.dbapi import Cursor

logger = logging.getLogger(__name__)

SCHEMES = "postgresql://", "postgres://"

_CONNECT_SECONDS = 10
_BAD_URL = (
    "Write a database as postgresql://USER@HOST:5432/NAME. Give its password in PGPASSWORD or ~/.pgpass, "
    "or percent-encoded after the user."
)


class PostgresRows:
    """Nothing that it shows or raises holds the password."""

    def __init__(self, url: str, table: str | None, query: str | None) -> None:
        if bool(table) == bool(query):
            raise ReelrankError("Say which rows to read, with either --table NAME or --query SQL.")
        parts = _parts_of(url)
        server = ":".join(parts[name] for name in ("host", "port") if name in parts)
        self.name = f"postgresql://{server}/{parts.get('dbname', '')}/{table or 'query'}"
        parts = {"connect_timeout": str(_CONNECT_SECONDS), "fallback_application_name": "reelrank"} | parts
        parts["client_encoding"] = "UTF8"
        self._url = "postgresql://?" + "&".join(f"{name}={quote(value, safe='')}" for name, value in parts.items())
        whole_table = "TABLE " + ".".join(map(_quoted, (table or "").split(".", 1)))
        self._query = query.strip().removesuffix(";") if query else whole_table

    @contextmanager
    def copied(self) -> Iterator[Source]:
        """One query gives all the rows, so they are those of one moment however often they are read."""
        with tempfile.TemporaryDirectory(prefix="reelrank-") as folder:
            logger.info("Copying %s", self.name)
            self._copy(path := Path(folder, "rows.parquet"))
            yield Source(self.name, lambda: path.open("rb"), limit=sys.maxsize)

    def _copy(self, path: Path) -> None:
        with needing_extra("postgres"):
            from adbc_driver_manager import Error
            from adbc_driver_postgresql import dbapi
        try:
            with dbapi.connect(self._url) as connection, connection.cursor() as cursor:
                _run(cursor, "SET TRANSACTION READ ONLY")
                _run(cursor, "SET LOCAL DateStyle = ISO")
                cursor.execute(f"SELECT * FROM (\n{self._query}\n) AS given LIMIT 0")
                cursor.execute(_as_plain_columns(self._query, cursor.fetch_arrow_table().schema))
                batches = cursor.fetch_record_batch()
                plain = {"compression": "lz4", "use_dictionary": False, "write_statistics": False}
                with pq.ParquetWriter(path, batches.schema, **plain) as writer:
                    for batch in batches:
                        writer.write_batch(batch)
        except (Error, pa.ArrowException, OSError) as error:
            raise ReelrankError(f"Cannot read {self.name}: {_cause(error)}") from None


def _parts_of(url: str) -> dict[str, str]:
    """libpq's complaints quote the URL, and a stray @ or / makes it take part of the password for something else."""
    with needing_extra("postgres"):
        from psycopg import Error
        from psycopg.conninfo import conninfo_to_dict
    try:
        parts = {name: str(value) for name, value in conninfo_to_dict(url).items()}
    except (Error, UnicodeError):
        raise ReelrankError(_BAD_URL) from None
    is_misread = any("@" in value for name, value in parts.items() if name not in ("user", "password"))
    if is_misread or not re.fullmatch("[0-9,]*", parts.get("port", "")):
        raise ReelrankError(_BAD_URL)
    return parts


def _run(cursor: "Cursor", statement: str) -> None:
    cursor.adbc_statement.set_sql_query(statement)
    cursor.adbc_statement.execute_update()


def _as_plain_columns(query: str, schema: pa.Schema) -> str:
    """PostgreSQL spells out any other type, as it would in a CSV file. An infinite time is as good as none."""
    if not schema.names:
        raise ReelrankError("The query gives no columns.")
    aliases, columns = [f"c{number}" for number in range(len(schema))], []
    for alias, field in zip(aliases, schema, strict=True):
        if pa.types.is_timestamp(field.type):
            value = f"CASE WHEN isfinite({alias}) THEN {alias} END"
        else:
            value = alias if pa.types.is_integer(field.type) or pa.types.is_floating(field.type) else f"{alias}::text"
        columns.append(f"{value} AS {_quoted(field.name)}")
    return f"SELECT {', '.join(columns)} FROM (\n{query}\n) AS given ({', '.join(aliases)})"


def _quoted(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def _cause(error: Exception) -> str:
    found = re.search(r"(?:ERROR|FATAL): +(.+)|failed: (.+)", str(error))
    return (found[1] or found[2] if found else short_reason(error)).strip().removesuffix(".") + "."
