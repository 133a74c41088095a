"""The waitress server of one worker. It takes requests in rounds, and sends each answer in one piece."""

import logging
import socket
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.server import create_server

from reelrank.serving.queries import arrival
from reelrank.webapp.request.waiting import SPARE_THREAD, stopping

MAX_RECEIVED_BYTES = 64 << 20  # above every route's own limit, so that the route can refuse in its own words
PATIENCE_SECONDS = 10
STOP_SECONDS = 3

_THREADS = 8
_LEAST_BYTES_A_SECOND = 1000
_GATHERED_BYTES = 64 << 10  # of an answer, before any is sent
_CHECK_SECONDS = 0.1


class _Connection(HTTPChannel):
    arrived: float

    def service(self) -> None:
        arrival.set(self.arrived)
        super().service()

    def writable(self) -> bool:
        """Waitress would poll without a pause for as long as it holds back the start of an answer."""
        is_gathering = self.requests and self.total_outbufs_len < _GATHERED_BYTES
        return self.will_close or (not is_gathering and super().writable())


class HttpServer:
    def __init__(self, app: WSGIApplication, listener: socket.socket, keep_alive: int) -> None:
        def with_spare_thread(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
            environ[SPARE_THREAD] = self._spare_thread
            return app(environ, start_response)

        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever a request waits for a thread
        self._sockets: dict[int, Any] = {}
        self._received: deque[_Connection] = deque()  # each has a whole request that no thread has been given
        self._threads, self._threads_lock = _THREADS, threading.Lock()
        server: Any = create_server(
            with_spare_thread,
            map=self._sockets,
            sockets=[listener],
            threads=_THREADS,
            connection_limit=1000,
            channel_timeout=max(keep_alive, PATIENCE_SECONDS),  # waitress allows as long a silence within a request
            cleanup_interval=1,
            max_request_header_size=64 << 10,
            max_request_body_size=MAX_RECEIVED_BYTES,
            outbuf_overflow=16 << 20,  # up to here an answer needs no room on the disk
            outbuf_high_watermark=1 << 30,  # from here on its thread would wait for the client
            clear_untrusted_proxy_headers=False,  # the app applies `trusted_proxies` itself
            log_socket_errors=False,
        )
        server.adj.send_bytes = _GATHERED_BYTES
        server.channel_class, server.add_task = _Connection, self._received.append
        self._dispatcher = server.task_dispatcher

    def run(self) -> None:
        """Until `stopping` is set, and then while it finishes the requests that it has begun.

        The requests of a round have all arrived before the first begins, so one read of the store serves them all.
        """
        threading.Thread(target=self._cut_off_trickles, name="trickles", daemon=True).start()
        while not stopping.is_set():
            self._exchange()
            now = time.monotonic()
            while self._received:
                (connection := self._received.popleft()).arrived = now
                self._dispatcher.add_task(connection)
        deadline = time.monotonic() + STOP_SECONDS
        while time.monotonic() < deadline and {one for one in self._connections() if one.requests} - {*self._received}:
            self._exchange()
        self._exchange(0)

    def _exchange(self, seconds: float = _CHECK_SECONDS) -> None:
        """Read and write whichever sockets are ready."""
        wasyncore.loop(seconds, use_poll=True, map=self._sockets, count=1)  # `select` fails from descriptor 1,024 on

    def _connections(self) -> list[_Connection]:
        return [one for one in list(self._sockets.values()) if isinstance(one, _Connection)]

    def _cut_off_trickles(self) -> None:
        """Waitress closes only a silent connection, so clients that send a byte now and then could hold them all."""
        begun: dict[object, float] = {}
        while True:
            time.sleep(1)
            now = time.monotonic()
            arriving = {request: one for one in self._connections() if (request := one.request) and not one.requests}
            begun = {request: begun.get(request, now) for request in arriving}
            for request, connection in arriving.items():
                if now - begun[request] > PATIENCE_SECONDS + request.body_bytes_received / _LEAST_BYTES_A_SECOND:
                    connection.will_close = True

    @contextmanager
    def _spare_thread(self) -> Iterator[None]:
        """One more thread takes requests, for as long as the caller only waits."""
        self._add_threads(1)
        try:
            yield
        finally:
            self._add_threads(-1)

    def _add_threads(self, change: int) -> None:
        with self._threads_lock:
            self._threads += change
            self._dispatcher.set_thread_count(self._threads)
