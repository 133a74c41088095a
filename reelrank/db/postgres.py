"""The SQL database on a PostgreSQL server, with locks that a frozen holder loses as a dead one does."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

import psycopg
from psycopg.adapt import Dumper
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg.types.json import set_json_dumps
from sqlalchemy import Connection

from reelrank.db.server import Server, lock_key, strict_json
from reelrank.domain.errors import ReelrankError
from reelrank.system.files import Busy
from reelrank.system.network import REQUEST_SECONDS, Patience
from reelrank.system.threads import repeating

logger = logging.getLogger(__name__)

T = TypeVar("T")

_POLL_SECONDS = 0.2

# So that a server that has gone is noticed within seconds. The URL can override each.
_DEFAULTS = {
    "application_name": "reelrank",
    "connect_timeout": 3,
    "keepalives_idle": 3,
    "keepalives_interval": 1,
    "keepalives_count": 3,
}

IDLE_SECONDS = 20.0

# The setting came with PostgreSQL 14. An older server ends a session only when its client dies.
_END_WHEN_IDLE = "SELECT set_config(name, %s, false) FROM pg_settings WHERE name = 'idle_session_timeout'"
# So that the server frees what a frozen or vanished client holds. By default it waits for ever, or for two hours.
_END_WHEN_GONE = """
    SELECT set_config('idle_in_transaction_session_timeout', %s, false), set_config('tcp_keepalives_idle', '10', false),
        set_config('tcp_keepalives_interval', '2', false), set_config('tcp_keepalives_count', '5', false)
"""


class PostgresServer(Server):
    driver_error = psycopg.Error
    is_shared = True

    def __init__(self, url: str, *, patient: bool) -> None:
        super().__init__("postgresql+psycopg")
        self._patience = Patience(patient=patient)
        self._connection_class = psycopg.Connection if patient else _ConnectionWithDeadline
        self._options: dict[str, Any] = _DEFAULTS | _parsed(url) | {"client_encoding": "utf8"}
        host, port, name = (self._options.get(part) for part in ("host", "port", "dbname"))
        self.name = f"PostgreSQL at {host or 'localhost'}:{port or 5432}/{name or ''}"

    def begin(self, connection: Connection, *, writes: bool) -> None:
        connection.exec_driver_sql("BEGIN" if writes else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    @contextmanager
    def lock(self, name: str, *, shared: bool, waiting: str | None, refusal: str | None) -> Iterator[None]:
        with closing(AdvisoryLock(partial(self._connect, _ConnectionWithDeadline), name, shared=shared)) as lock:
            take = partial(self._patiently, lock.try_to_take)
            if not take():
                if refusal:
                    raise Busy(refusal)
                if waiting:
                    logger.info(waiting)
                while not take():
                    time.sleep(_POLL_SECONDS)
            with repeating(f"lock {name}", IDLE_SECONDS / 10, lock.renew):
                yield

    def _open(self) -> psycopg.Connection[Any]:
        connection = self._patiently(partial(self._connect, self._connection_class))
        connection.adapters.register_dumper(str, _TextDumper)
        set_json_dumps(strict_json, connection)
        return connection

    def _connect(self, kind: type[psycopg.Connection[Any]]) -> psycopg.Connection[Any]:
        connection = kind.connect(autocommit=True, **self._options)
        connection.execute(_END_WHEN_GONE, [f"{IDLE_SECONDS * 1000:.0f}"])
        self._patience.has_answered = True
        return connection

    def _patiently(self, action: Callable[[], T]) -> T:
        def attempt() -> T:
            try:
                return action()
            except psycopg.Error as error:
                raise self.outage(error) from error

        return self._patience.call(attempt)


class _ConnectionWithDeadline(psycopg.Connection[Any]):
    """A frozen server's kernel still answers keepalives, and its own `statement_timeout` never fires."""

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, timeout or REQUEST_SECONDS)
        except psycopg.OperationalError:
            if self.info.transaction_status == TransactionStatus.ACTIVE:
                self.close()
            raise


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


class AdvisoryLock:
    """It has a session of its own, which the server ends, and the lock with it, after `IDLE_SECONDS` of silence."""

    def __init__(self, connect: Callable[[], psycopg.Connection[Any]], name: str, *, shared: bool) -> None:
        self._connect = connect
        self._name = name
        self._take = "SELECT pg_try_advisory_lock_shared(%s)" if shared else "SELECT pg_try_advisory_lock(%s)"
        self._session: psycopg.Connection[Any] | None = None
        self._was_held = True

    def try_to_take(self) -> bool:
        """Its holder may take it again, which is how it keeps the session busy."""
        if self._session is None or self._session.closed:
            self._session = self._connect()
            self._session.execute(_END_WHEN_IDLE, [f"{IDLE_SECONDS * 1000:.0f}"])
        [(is_taken,)] = self._session.execute(self._take, [lock_key(self._name)])
        return bool(is_taken)

    def renew(self) -> None:
        """A lock that was lost is taken back as soon as it is free."""
        is_held = False
        with suppress(psycopg.Error):
            is_held = self.try_to_take()
        if self._was_held and not is_held:
            logger.warning("The lock %r was lost, and will be taken back as soon as it can be.", self._name)
        self._was_held = is_held

    def close(self) -> None:
        if self._session:
            with closing(self._session), suppress(psycopg.Error):
                self._session.execute("SELECT pg_advisory_unlock_all()")  # closing alone frees it a moment later
