"""The app on a port."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context

import requests
from flask import Flask

from reelrank.domain.errors import ReelrankError
from reelrank.runtime import Runtime
from reelrank.serving.store.base import NoSuchTable
from reelrank.settings import Settings, WebSettings
from reelrank.system.network import Address, is_loopback
from reelrank.webapp.auth.api_keys import KeyRing
from reelrank.webapp.backend import backend
from reelrank.webapp.workers import Workers

logger = logging.getLogger(__name__)

AppFactory = Callable[[Settings], Flask]


def run_server(create_app: AppFactory, settings: Settings, *, has_keys: bool) -> None:
    """Serve until a signal ends the process."""
    listener = listen(settings, has_keys=has_keys)
    # A bad setting is told once, here, and not in a traceback from every worker. No connection is left to inherit.
    with ProcessPoolExecutor(1, get_context("fork")) as trial:
        trial.submit(_try_app, create_app, settings).result()
    address = Address(*listener.getsockname()[:2])
    workers = Workers(
        listener, settings.workers, settings.keep_alive_seconds, lambda: _with_threads(create_app(settings))
    )
    logger.info("Serving on http://%s", address)
    workers.run()


def has_named_keys(runtime: Runtime) -> bool:
    return bool(KeyRing(runtime.database, runtime.home.keys).current())


def _try_app(create_app: AppFactory, settings: Settings) -> None:
    create_app(settings)  # not returned, since an app cannot be pickled


def _with_threads(app: Flask) -> Flask:
    with app.app_context():
        runtime = backend().runtime
    with suppress(ReelrankError):  # now, so that it can check a vote while the database and the store are both away
        runtime.master.known_scale()
        runtime.master.erased.read_or_recall()
    threading.Thread(target=runtime.queries.keep_loading, name="movies", daemon=True).start()
    threading.Thread(target=_keep_preloading, args=[runtime], name="features", daemon=True).start()
    return app


def _keep_preloading(runtime: Runtime) -> None:
    """So that no request waits for what the features keep in memory."""
    while True:
        for feature in runtime.features:
            with suppress(ReelrankError, NoSuchTable):  # the requests report it
                feature.preload(runtime)
        time.sleep(1)


def listen(settings: WebSettings, *, has_keys: bool = False) -> socket.socket:
    """Without a key, only on loopback."""
    try:
        choices = socket.getaddrinfo(settings.host.strip("[]"), settings.port, type=socket.SOCK_STREAM)
    except (socket.gaierror, UnicodeError):
        raise ReelrankError(f"{settings.host!r} is not a known host. Give --host an address of this machine.") from None
    family, *_, address = min(choices, key=lambda choice: choice[0] != socket.AF_INET)
    if not (settings.api_key or has_keys) and not is_loopback(str(address[0])):
        raise ReelrankError(
            f"On {settings.host} anyone could write as any user. Set REELRANK_API_KEY first, or see `reelrank keys`."
        )
    try:
        return socket.create_server(address, family=family)
    except OSError as error:
        raise ReelrankError(
            f"Cannot listen on {settings.host}:{settings.port}: {os.strerror(error.errno or 0)}. "
            "Choose another --port or --host."
        ) from None


def site_address(settings: WebSettings) -> str:
    host = settings.host.strip("[]")
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{Address(reachable, settings.port)}"


def is_answering(settings: WebSettings) -> bool:
    """Any answer will do. An open port will not: it opens before the web app has checked its settings."""
    with requests.Session() as session:
        session.trust_env = False  # no proxy
        try:
            session.head(f"{site_address(settings)}/static/logo.svg", timeout=1)
        except requests.RequestException:
            return False
    return True
