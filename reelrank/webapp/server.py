"""The app on gunicorn."""

import logging
import os
import socket
import threading
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import requests
from flask import Flask

from reelrank.domain.errors import ReelrankError
from reelrank.runtime import Runtime
from reelrank.settings import WebSettings
from reelrank.system.network import is_loopback
from reelrank.webapp.app import build_app
from reelrank.webapp.workers import Workers

logger = logging.getLogger(__name__)


_untried: list[Runtime] = []  # reaches the trial process by the fork, since it cannot be pickled


def run_server(runtime: Runtime) -> None:
    """Serve until a signal ends the process. No part of `runtime` may be open yet: each worker opens its own."""
    settings = runtime.settings
    listener = listen(settings)
    # A bad setting is told once, here, and not in a traceback from every worker. No connection is left to inherit.
    with ProcessPoolExecutor(1, get_context("fork"), _untried.append, (runtime,)) as trial:
        trial.submit(_try_app).result()
    host, port = listener.getsockname()[:2]
    workers = Workers(listener, settings.workers, lambda: _start_app(runtime))
    logger.info("Serving on http://%s:%d", f"[{host}]" if ":" in host else host, port)
    workers.run()


def _start_app(runtime: Runtime) -> Flask:
    app = build_app(runtime)
    for feature in runtime.features:
        if feature.beside_web:
            threading.Thread(target=feature.beside_web, args=[runtime], name=feature.package, daemon=True).start()
    return app


def _try_app() -> None:
    build_app(_untried.pop())


def listen(settings: WebSettings) -> socket.socket:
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


def site_address(settings: WebSettings) -> str:
    host = settings.host.strip("[]")
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{settings.port}"


def is_answering(settings: WebSettings) -> bool:
    """Any answer will do. An open port will not: it opens before the web app has checked its settings."""
    with requests.Session() as session:
        session.trust_env = False  # no proxy
        try:
            session.head(f"{site_address(settings)}/static/logo.svg", timeout=1)
        except requests.RequestException:
            return False
    return True
