"""A gunicorn worker whose threads never wait for a client.

Gunicorn's threaded worker gives a connection a thread from a request's first byte to its answer's last, so a few slow
clients stop it. This one gathers each request in its event loop, hands over only whole ones, and lets the loop send
whatever the client did not take at once.
"""

import logging
import selectors
import socket
import time
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Any

from gunicorn.asgi.parser import ParseError
from gunicorn.http.errors import NoMoreData
from gunicorn.util import write_error
from gunicorn.workers.gthread import ThreadWorker

from reelrank.webapp.incoming import Incoming
from reelrank.webapp.outgoing import Outgoing

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 10

_PATIENCE_WHEN_STOPPING_SECONDS = 1
_LINGER_SECONDS = 2
_SWEEP_SECONDS = 0.5
_PIECE_BYTES = 64 << 10


class GatheringWorker(ThreadWorker):  # type: ignore[misc]
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._arriving: set[Any] = set()
        self._answering: dict[Any, Future[bool]] = {}
        self._closing: dict[Any, float] = {}  # and until when
        self._sweep_due = 0.0

    def enqueue_req(self, connection: Any) -> None:
        """The connection is new, or its next request has begun."""
        if not connection.initialized:
            connection.init()
            connection.sock.setblocking(False)
        self._begin(connection, None)

    def handle(self, connection: Any) -> bool:
        """In a thread. Returns whether the connection can take another request."""
        stand_in = SimpleNamespace(sock=connection.outgoing, client=connection.client, server=connection.server)
        try:
            return bool(self.handle_request(connection.incoming.request, stand_in))
        except (OSError, StopIteration):
            pass  # the client has gone, or the answer broke off and that was logged
        except Exception as error:
            self.handle_error(connection.incoming.request, connection.sock, connection.client, error)
        connection.outgoing.discard()
        return False

    def finish_request(self, connection: Any, handled: Future[bool]) -> None:
        connection.incoming.close()
        if not connection.outgoing.is_sent:
            self._answering[connection] = handled
            self.poller.register(connection.sock, selectors.EVENT_WRITE, lambda _: self._send_more(connection))
        elif handled.cancelled() or handled.exception() or not handled.result():
            self._hang_up(connection)
        elif surplus := connection.incoming.surplus:
            self._begin(connection, surplus)
        else:
            super().finish_request(connection, handled)

    def murder_pending(self) -> None:
        """The event loop calls it at each turn."""
        if (now := time.monotonic()) < self._sweep_due:
            return
        self._sweep_due = now + _SWEEP_SECONDS
        patience = PATIENCE_SECONDS if self.alive else _PATIENCE_WHEN_STOPPING_SECONDS
        for connection in [each for each in self._arriving if each.incoming.is_overdue(patience)]:
            if connection.incoming.received:
                _refuse(connection, 408, "Request Timeout", "The rest of the request did not arrive in time.")
            self._stop_gathering(connection)
            self._close(connection)
        for connection in list(self._answering):  # a socket is called writable only once it has much room
            self._send_more(connection, patience)
        for connection in [each for each, until in self._closing.items() if until < now or not self.alive]:
            self._stop_lingering(connection)

    def _begin(self, connection: Any, piece: bytes | None) -> None:
        connection.incoming, connection.outgoing = Incoming(self.cfg, connection.client), Outgoing(connection.sock)
        self._gather(connection, piece)

    def _gather(self, connection: Any, piece: bytes | None = None) -> None:
        if piece is None:
            piece = _receive(connection.sock)
        if piece == b"" or (piece and not self._add(connection, piece)):
            self._stop_gathering(connection)
            self._hang_up(connection)
        elif connection.incoming.is_whole:
            self._stop_gathering(connection)
            super().enqueue_req(connection)
        elif connection not in self._arriving:
            self._arriving.add(connection)
            self.poller.register(connection.sock, selectors.EVENT_READ, lambda _: self._gather(connection))

    def _add(self, connection: Any, piece: bytes) -> bool:
        """False if the request has been refused."""
        try:
            connection.incoming.add(piece)
        except NoMoreData:
            _refuse(connection, 431, "Request Header Fields Too Large", "The headers have no end.")
        except ParseError as error:
            _refuse(connection, 400, "Bad Request", f"The chunks of the body are malformed: {error}")
        except OSError as error:
            logger.warning("Cannot keep the body of a request: %s", error)
            _refuse(connection, 503, "Service Unavailable", "There is no room for so large a request just now.")
        except Exception as error:  # it tells a malformed head from a fault of ours
            self.handle_error(None, connection.sock, connection.client, error)
        else:
            if connection.incoming.take_expectation():
                with suppress(OSError):
                    connection.sock.send(b"HTTP/1.1 100 Continue\r\n\r\n")
            return True
        return False

    def _stop_gathering(self, connection: Any) -> None:
        if connection in self._arriving:
            self._arriving.remove(connection)
            self.poller.unregister(connection.sock)

    def _send_more(self, connection: Any, patience: float = PATIENCE_SECONDS) -> None:
        try:
            connection.outgoing.flush()
            is_lost = connection.outgoing.is_overdue(patience)
        except OSError:
            is_lost = True
        if is_lost or connection.outgoing.is_sent:
            handled = self._answering.pop(connection)
            self.poller.unregister(connection.sock)
            if is_lost:
                self._close(connection)
            else:
                self.finish_request(connection, handled)

    def _hang_up(self, connection: Any) -> None:
        """Closing with bytes unread would reset the connection, and the client might lose its answer."""
        try:
            connection.sock.shutdown(socket.SHUT_WR)
        except OSError:
            self._close(connection)
        else:
            self._closing[connection] = time.monotonic() + _LINGER_SECONDS
            self.poller.register(connection.sock, selectors.EVENT_READ, partial(self._discard, connection))

    def _discard(self, connection: Any, client: socket.socket) -> None:
        if _receive(client) == b"":
            self._stop_lingering(connection)

    def _stop_lingering(self, connection: Any) -> None:
        del self._closing[connection]
        self.poller.unregister(connection.sock)
        self._close(connection)

    def _close(self, connection: Any) -> None:
        connection.incoming.close()
        connection.outgoing.discard()
        connection.close()
        self.nr_conns -= 1


def _receive(client: socket.socket) -> bytes | None:
    """None if nothing has come yet, and empty if nothing more will."""
    try:
        return client.recv(_PIECE_BYTES)
    except BlockingIOError:
        return None
    except OSError:
        return b""


def _refuse(connection: Any, status: int, reason: str, message: str) -> None:
    with suppress(OSError):
        write_error(connection.sock, status, reason, message)
