"""The parts behind the web app. Each worker has one of each."""

import time
from contextlib import suppress

from flask import current_app, request

from reelrank.db.job_queue import JobQueue
from reelrank.domain.errors import ReelrankError
from reelrank.eventlog.base import ReceiptClock
from reelrank.runtime import Runtime
from reelrank.serving.queries import LiveView
from reelrank.serving.store.base import NoSuchTable
from reelrank.webapp.request.clients import Proxies, RateLimit


class Backend:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.settings = settings = runtime.settings
        # Opened now: a bad setting then stops the start, and no two threads open the same part.
        self.master, self.database = runtime.master, runtime.database
        self.queries, self.log = runtime.queries, runtime.log
        self.jobs = JobQueue(self.database)
        self.clock = ReceiptClock()
        self.proxies = Proxies(settings.trusted_proxies)
        self.rate_limit = RateLimit(runtime.home.write_counts)


def backend() -> Backend:
    found: Backend = current_app.extensions["reelrank"]
    return found


def live_view() -> LiveView:
    return backend().queries.live()


def public_address(path: str) -> str:
    """What `url_for` gave, as a whole address that visitors can open."""
    return (backend().settings.public_url or request.url_root).rstrip("/") + path.removeprefix(request.script_root)


def keep_preloading(runtime: Runtime) -> None:
    """For a thread of a web worker, so that no request waits for what the features keep in memory."""
    while True:
        for feature in runtime.features:
            with suppress(ReelrankError, NoSuchTable):  # the requests report it
                feature.preload(runtime)
        time.sleep(1)
