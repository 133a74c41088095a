"""Gunicorn's workers, and how they share a port and the cores."""

import os
import socket
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication

from reelrank.webapp.gathering import GatheringWorker

_BACKLOG = 2048
_OPTIONS = {
    "worker_class": GatheringWorker,
    "threads": 8,
    "graceful_timeout": 3,
    "limit_request_line": 8190,
    "forwarded_allow_ips": "",  # the app applies `trusted_proxies` itself
    "control_socket_disable": True,
    "loglevel": "warning",
}


class Workers(BaseApplication):  # type: ignore[misc]
    """It takes over `listener` at once, and `run` serves until a signal ends the process.

    On one shared socket, whichever worker wakes first takes a whole burst of connections and keeps them, while the
    others idle. So on Linux each worker has a slot: a socket of its own, and the kernel deals connections among them.
    The master holds them all, so those of a dead worker wait for the next in that slot.
    """

    def __init__(self, listener: socket.socket, count: int, keep_alive: int, make_app: Callable[[], Flask]) -> None:
        self._make_app = make_app
        listeners = _split(listener, count) if sys.platform == "linux" else [listener]
        self._options = _OPTIONS | {"bind": [f"fd://{each.detach()}" for each in listeners], "workers": count}
        self._options["keepalive"] = keep_alive
        if len(listeners) > 1:
            self._options |= {"pre_fork": _choose_slot, "post_fork": _take_slot, "nworkers_changed": _keep_slots_filled}
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        """Runs in each worker, after the fork."""
        return self._make_app()


def _split(listener: socket.socket, count: int) -> list[socket.socket]:
    """Binding `listener` showed that the port is ours. These would have shared it with another server in silence."""
    with listener:
        address, family = listener.getsockname(), listener.family
    return [socket.create_server(address, family=family, backlog=_BACKLOG, reuse_port=True) for _ in range(count)]


def _choose_slot(master: Any, worker: Any) -> None:
    taken = Counter(other.slot for other in master.WORKERS.values())
    worker.slot = min(range(len(master.LISTENERS)), key=lambda slot: taken[slot])


def _take_slot(master: Any, worker: Any) -> None:
    """A worker's threads run one at a time, so spreading them over cores only makes each hand-over slower."""
    worker.sockets = [master.LISTENERS[worker.slot]]
    cores = sorted(os.sched_getaffinity(0))
    if len(master.LISTENERS) % len(cores) == 0:  # otherwise some cores would have more than their share
        os.sched_setaffinity(0, {cores[worker.slot % len(cores)]})


def _keep_slots_filled(master: Any, count: int, _: int | None) -> None:
    """SIGTTOU asks for a worker less."""
    if count < len(master.LISTENERS):
        master.num_workers = len(master.LISTENERS)
