"""Queries through HiveServer2, with PyHive."""

import json
import re
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

from pyhive import exc, hive
from thrift.Thrift import TException

from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.system.network import Address
from reelrank.warehouse.sql.results import Fetch, NoTables, Result

_CONNECT_SECONDS = 5
_SENT_AS_JSON = ("ARRAY_TYPE", "STRUCT_TYPE")


@contextmanager
def query_hiveserver(
    address: Address, database: str, query: str, check: Callable[[Fetch], None] | None = None
) -> Iterator[Result]:
    """`check` has the use of the same session first, and raises to stop the query."""
    try:
        socket.create_connection(address[:2], _CONNECT_SECONDS).close()  # PyHive has no timeout of its own
    except OSError as error:
        raise _unavailable(address, error) from None
    try:
        with closing(_connect(address, database)) as connection, closing(connection.cursor()) as cursor:
            if check:
                check(partial(_fetch, cursor))
            cursor.execute(query)  # without parameters, so a % in it stays as it is
            columns = cursor.description or []
            nested = [column[1] in _SENT_AS_JSON for column in columns]
            rows = (
                [json.loads(value) if value and is_json else value for value, is_json in zip(row, nested, strict=True)]
                for row in (cursor if columns else ())
            )
            yield Result([column[0] for column in columns], rows)
    except exc.DatabaseError as error:
        raise ReelrankError(_message(error)) from None
    except TException as error:
        raise _unavailable(address, error) from None


def _fetch(cursor: hive.Cursor, statement: str) -> Sequence[Sequence[Any]]:
    try:
        cursor.execute(statement)
        return list(cursor)
    except exc.DatabaseError as error:
        raise ReelrankError(_message(error)) from None


def _connect(address: Address, database: str) -> hive.Connection:
    login = {"auth": "LDAP", "password": address.password} if address.password else {}
    try:
        return hive.connect(address.host, address.port, username=address.username, database=database, **login)
    except exc.OperationalError as error:
        if re.search("SCHEMA_NOT_FOUND|Database does not exist", _message(error)):
            raise NoTables from None
        raise


def _message(error: exc.DatabaseError) -> str:
    """The server's sentence, without the Java stack that PyHive wraps around it."""
    message = getattr(getattr(error.args[0], "status", None), "errorMessage", None) or str(error)
    return re.sub(r"^(\S+Exception: |Error running query: )+", "", message.strip()).partition("\n")[0][:400]


def _unavailable(address: Address, error: Exception) -> Unavailable:
    return Unavailable(
        "hiveserver", f"HiveServer2 at {address} is not answering: {error}. Unset REELRANK_HIVESERVER to use Spark."
    )
