"""A waitress server in each of several processes, and how they share a port and the cores."""

import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from multiprocessing.process import BaseProcess
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from waitress.channel import HTTPChannel
from waitress.server import create_server
from waitress.task import ThreadedTaskDispatcher

from reelrank.domain.errors import ReelrankError
from reelrank.system.supervisor import ending
from reelrank.system.threads import wait_for
from reelrank.webapp.request.waiting import SPARE_THREAD, stopping

logger = logging.getLogger(__name__)

MAX_RECEIVED_BYTES = 64 << 20  # above every route's own limit, so that the route can refuse in its own words

_THREADS = 8
_PATIENCE_SECONDS = 10
_LEAST_BYTES_A_SECOND = 1000
_STOP_SECONDS = 3
_CHECK_SECONDS = 0.1


class Workers:
    """It takes over `listener` at once. `make_app` runs in each worker, after the fork."""

    def __init__(
        self, listener: socket.socket, count: int, keep_alive: int, make_app: Callable[[], WSGIApplication]
    ) -> None:
        self._listeners = _split(listener, count) if sys.platform == "linux" else [listener] * count
        self._idle_seconds = max(keep_alive, _PATIENCE_SECONDS)  # waitress allows as long a silence within a request
        self._make_app = make_app

    def run(self) -> None:
        """Serve until SIGINT or SIGTERM, and replace any worker that is killed before then."""
        received: list[int] = []
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, lambda number, _: received.append(number))
        workers = [self._start(slot) for slot in range(len(self._listeners))]
        try:
            while not received:
                for slot, worker in enumerate(workers):
                    if (status := worker.exitcode) is None:
                        continue
                    if status > 0:  # it could not make its app, and neither could the next
                        raise ReelrankError(f"A web worker {ending(status)}; see its message above.")
                    logger.warning("A web worker %s. Starting another.", ending(status))
                    workers[slot] = self._start(slot)
                time.sleep(_CHECK_SECONDS)
        finally:
            _stop(workers)

    def _start(self, slot: int) -> BaseProcess:
        worker = multiprocessing.get_context("fork").Process(target=self._serve, args=[slot])
        worker.start()
        return worker

    def _serve(self, slot: int) -> None:
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches the parent too, which stops the workers
        signal.signal(signal.SIGTERM, _exit_once)
        threading.Thread(target=_end_with_parent, name="parent", daemon=True).start()
        _pin_to_core(slot, len(self._listeners))
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever a request waits for a thread
        app = self._make_app()

        def with_spare_thread(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
            environ[SPARE_THREAD] = threads.spare
            return app(environ, start_response)

        connections: dict[int, Any] = {}
        threading.Thread(target=_cut_off_trickles, args=[connections], name="trickles", daemon=True).start()
        server = create_server(
            with_spare_thread,
            map=connections,
            sockets=[self._listeners[slot]],
            threads=_THREADS,
            connection_limit=1000,
            asyncore_use_poll=True,  # `select` fails from descriptor 1,024 on
            channel_timeout=self._idle_seconds,
            cleanup_interval=1,
            max_request_header_size=64 << 10,
            max_request_body_size=MAX_RECEIVED_BYTES,
            outbuf_overflow=16 << 20,  # up to here an answer needs no room on the disk
            outbuf_high_watermark=1 << 30,  # from here on its thread would wait for the client
            clear_untrusted_proxy_headers=False,  # the app applies `trusted_proxies` itself
            log_socket_errors=False,
        )
        threads = _Threads(server.task_dispatcher)
        server.run()


def _cut_off_trickles(connections: Mapping[int, Any]) -> None:
    """Waitress closes only a silent connection, so clients that send a byte now and then could hold them all."""
    begun: dict[object, float] = {}
    while True:
        time.sleep(1)
        now, channels = time.monotonic(), [one for one in list(connections.values()) if isinstance(one, HTTPChannel)]
        arriving = {request: channel for channel in channels if (request := channel.request) and not channel.requests}
        begun = {request: begun.get(request, now) for request in arriving}
        for request, channel in arriving.items():
            if now - begun[request] > _PATIENCE_SECONDS + request.body_bytes_received / _LEAST_BYTES_A_SECOND:
                channel.will_close = True


class _Threads:
    def __init__(self, dispatcher: ThreadedTaskDispatcher) -> None:
        self._dispatcher, self._count = dispatcher, _THREADS
        self._lock = threading.Lock()

    @contextmanager
    def spare(self) -> Iterator[None]:
        """One more thread takes requests, for as long as the caller only waits."""
        self._add(1)
        try:
            yield
        finally:
            self._add(-1)

    def _add(self, change: int) -> None:
        with self._lock:
            self._count += change
            self._dispatcher.set_thread_count(self._count)


def _split(listener: socket.socket, count: int) -> list[socket.socket]:
    """A socket for each worker, so that the kernel deals connections among them.

    On a shared one, whichever worker wakes first takes a whole burst of connections while the others idle. Binding
    `listener` showed that the port is ours: these would have shared it with another server in silence.
    """
    with listener:
        address, family = listener.getsockname(), listener.family
    listeners = [socket.create_server(address, family=family, reuse_port=True) for _ in range(count)]
    for each in listeners:  # waitress would keep for good a connection whose client reads nothing
        each.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _PATIENCE_SECONDS * 1000)
    return listeners


def _pin_to_core(slot: int, count: int) -> None:
    """A worker's threads run one at a time, so spreading them over cores only makes each hand-over slower."""
    if sys.platform == "linux":
        cores = sorted(os.sched_getaffinity(0))
        if count % len(cores) == 0:  # otherwise some cores would have more than their share
            os.sched_setaffinity(0, {cores[slot % len(cores)]})


def _exit_once(*_: object) -> None:
    """Waitress then lets its threads finish their requests, which a second signal must not cut short."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    stopping.set()
    sys.exit()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


def _stop(workers: list[BaseProcess]) -> None:
    for worker in workers:
        worker.terminate()
    wait_for(lambda: not any(worker.is_alive() for worker in workers), _STOP_SECONDS)
    for worker in workers:
        worker.kill()
        worker.join()
