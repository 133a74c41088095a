"""The app on gunicorn."""

import logging
import os
import socket
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from flask import Flask
from gunicorn.app.base import BaseApplication

from reelrank.domain.errors import ReelrankError
from reelrank.domain.remote import is_loopback
from reelrank.domain.settings import Settings
from reelrank.webapp.app import create_app
from reelrank.webapp.reviews.courier import start_courier

logger = logging.getLogger(__name__)

GUNICORN_OPTIONS = {
    "worker_class": "gthread",
    "threads": 8,
    "graceful_timeout": 3,
    "limit_request_line": 8190,
    "forwarded_allow_ips": "",  # the app applies `trusted_proxies` itself
    "control_socket_disable": True,
    "loglevel": "warning",
}


class _Gunicorn(BaseApplication):  # type: ignore[misc]
    def __init__(self, settings: Settings, descriptor: int) -> None:
        self._settings = settings
        self._options = GUNICORN_OPTIONS | {"bind": f"fd://{descriptor}", "workers": settings.workers}
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        """Runs in each worker, after the fork."""
        app = create_app(self._settings)
        start_courier(app)
        return app


def run_server(settings: Settings) -> None:
    """Serve until a signal ends the process."""
    listener = listen(settings)
    # A bad setting is told once, here, and not in a traceback from every worker. No connection is left to inherit.
    with ProcessPoolExecutor(1, get_context("fork")) as rehearsal:
        rehearsal.submit(_try_app, settings).result()
    host, port = listener.getsockname()[:2]
    logger.info("Serving on http://%s:%d", f"[{host}]" if ":" in host else host, port)
    _Gunicorn(settings, listener.detach()).run()


def _try_app(settings: Settings) -> None:
    create_app(settings)


def listen(settings: Settings) -> socket.socket:
    """Gunicorn would retry a busy port for seconds, and could not tell us which port 0 turned into."""
    try:
        choices = socket.getaddrinfo(settings.host.strip("[]"), settings.port, type=socket.SOCK_STREAM)
    except (socket.gaierror, UnicodeError):
        raise ReelrankError(f"{settings.host!r} is not a known host. Give --host an address of this machine.") from None
    family, *_, address = min(choices, key=lambda choice: choice[0] != socket.AF_INET)
    if not settings.api_key and not is_loopback(str(address[0])):
        raise ReelrankError(f"On {settings.host} anyone could write as any user. Set REELRANK_API_KEY first.")
    try:
        return socket.create_server(address, family=family)
    except OSError as error:
        raise ReelrankError(
            f"Cannot listen on {settings.host}:{settings.port}: {os.strerror(error.errno or 0)}. "
            "Choose another --port or --host."
        ) from None
