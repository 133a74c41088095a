"""The parts behind the web app. Each worker has one of each."""

from flask import current_app

from reelrank.eventlog.base import ReceiptClock
from reelrank.runtime import Runtime
from reelrank.serving.queries import LiveView
from reelrank.webapp.clients import Proxies, RateLimit
from reelrank.webapp.keys import KeyRing


class Backend:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.settings = settings = runtime.settings
        # Opened now: a bad setting then stops the start, and no two threads open the same part.
        self.master, self.database = runtime.master, runtime.database
        self.queries, self.snapshots, self.log = runtime.queries, runtime.snapshots, runtime.log
        self.clock = ReceiptClock()
        self.proxies = Proxies(settings.trusted_proxies)
        self.rate_limit = RateLimit(runtime.home.write_counts)
        self.keys = KeyRing(self.database, runtime.home.keys)


def backend() -> Backend:
    found: Backend = current_app.extensions["reelrank"]
    return found


def live_view() -> LiveView:
    return backend().queries.live()
