"""The app on gunicorn."""

import logging
import os
import socket
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from flask import Flask

from reelrank.domain.errors import ReelrankError
from reelrank.features.reviews.routes.courier import start_courier
from reelrank.settings import Settings
from reelrank.system.network import is_loopback
from reelrank.webapp.app import create_app
from reelrank.webapp.workers import Workers

logger = logging.getLogger(__name__)


def run_server(settings: Settings) -> None:
    """Serve until a signal ends the process."""
    listener = listen(settings)
    # A bad setting is told once, here, and not in a traceback from every worker. No connection is left to inherit.
    with ProcessPoolExecutor(1, get_context("fork")) as trial:
        trial.submit(_try_app, settings).result()
    host, port = listener.getsockname()[:2]
    workers = Workers(listener, settings.workers, lambda: _start_app(settings))
    logger.info("Serving on http://%s:%d", f"[{host}]" if ":" in host else host, port)
    workers.run()


def _start_app(settings: Settings) -> Flask:
    app = create_app(settings)
    start_courier(app)
    return app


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
