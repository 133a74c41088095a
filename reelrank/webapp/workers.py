"""An HTTP server in each of several processes, and how they share a port and the cores."""

import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from wsgiref.types import WSGIApplication

from reelrank.domain.errors import ReelrankError
from reelrank.system.supervisor import ending
from reelrank.system.waiting import wait_for
from reelrank.webapp.http_server import PATIENCE_SECONDS, STOP_SECONDS, HttpServer
from reelrank.webapp.request.waiting import stopping

logger = logging.getLogger(__name__)

_CHECK_SECONDS = 0.1


class Workers:
    """It takes over `listener` at once. `make_app` runs in each worker, after the fork."""

    def __init__(
        self, listener: socket.socket, count: int, keep_alive: int, make_app: Callable[[], WSGIApplication]
    ) -> None:
        self._listeners = _split(listener, count) if sys.platform == "linux" else [listener] * count
        self._keep_alive, self._make_app = keep_alive, make_app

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
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        threading.Thread(target=_end_with_parent, name="parent", daemon=True).start()
        _pin_to_core(slot, len(self._listeners))
        server = HttpServer(self._make_app(), self._listeners[slot], self._keep_alive)
        signal.signal(signal.SIGTERM, _finish)
        server.run()


def _split(listener: socket.socket, count: int) -> list[socket.socket]:
    """A socket for each worker, so that the kernel deals connections among them.

    On a shared one, whichever worker wakes first takes a whole burst of connections while the others idle. Binding
    `listener` showed that the port is ours: these would have shared it with another server in silence.
    """
    with listener:
        address, family = listener.getsockname(), listener.family
    listeners = [socket.create_server(address, family=family, reuse_port=True) for _ in range(count)]
    for each in listeners:  # waitress would keep for good a connection whose client reads nothing
        each.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, PATIENCE_SECONDS * 1000)
    return listeners


def _pin_to_core(slot: int, count: int) -> None:
    """A worker's threads run one at a time, so spreading them over cores only makes each hand-over slower."""
    if sys.platform == "linux":
        cores = sorted(os.sched_getaffinity(0))
        if count % len(cores) == 0:  # otherwise some cores would have more than their share
            os.sched_setaffinity(0, {cores[slot % len(cores)]})


def _finish(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    stopping.set()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


def _stop(workers: list[BaseProcess]) -> None:
    for worker in workers:
        worker.terminate()
    wait_for(lambda: not any(worker.is_alive() for worker in workers), STOP_SECONDS)
    for worker in workers:
        worker.kill()
        worker.join()
