"""Calls to HBase's Thrift gateway that survive idle sockets and restarts."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TypeVar, cast

import happybase
from Hbase_thrift import IOError as ServerError  # importing happybase generates this module
from thriftpy2.thrift import TException

from reelrank.domain.errors import Unavailable
from reelrank.serving.store.base import NoSuchTable
from reelrank.system.network import Address, Patience

T = TypeVar("T")

_POOL_SIZE = 16
_FAILURES = TException, OSError, happybase.NoConnectionsAvailable


class Gateway:
    """The pool is made on first use, so each forked worker and each executor gets its own."""

    def __init__(self, address: Address, patience: Patience) -> None:
        self._address = address
        self._patience = patience
        self._seconds = patience.seconds
        self._lock = threading.Lock()
        self._pool: happybase.ConnectionPool | None = None

    def call(self, action: Callable[[happybase.Connection], T]) -> T:
        """`action` may run more than once, so it must be safe to repeat."""

        def attempt() -> T:
            try:
                # Held over both attempts, or another thread could take the mended socket and leave a stale one.
                with self._connection():
                    try:
                        return self._attempt(action)
                    except ServerError:
                        raise
                    except (TException, ConnectionError):
                        # The gateway closes idle sockets. The pool finds out only by failing, and then replaces one.
                        return self._attempt(action)
            except _FAILURES as error:
                raise Unavailable("store", f"HBase at {self._address} is not answering: {_cause(error)}") from error

        return self._patience.call(attempt)

    def close(self) -> None:
        self._pool = None  # it has no close of its own; a connection closes when it is collected

    def _connection(self) -> AbstractContextManager[happybase.Connection]:
        """A thread that holds one gets that one again."""
        with self._lock:
            pool = self._pool = self._pool or happybase.ConnectionPool(
                _POOL_SIZE, host=self._address.host, port=self._address.port, timeout=self._seconds * 1000
            )
        self._patience.has_answered = True
        return cast(AbstractContextManager[happybase.Connection], pool.connection(self._seconds))

    def _attempt(self, action: Callable[[happybase.Connection], T]) -> T:
        with self._connection() as connection:
            try:
                return action(connection)
            except ServerError as error:
                if b"TableNotFoundException" in error.message or b"TableNotEnabledException" in error.message:
                    raise NoSuchTable(_cause(error)) from None
                raise


def _cause(error: BaseException) -> str:
    message = getattr(error, "message", None) or str(error) or type(error).__name__
    text = message.decode(errors="replace") if isinstance(message, bytes) else message
    return text.strip().partition("\n")[0][:200]
