"""The parts behind the web app. Each worker has one of each."""

from flask import current_app, request

from reelrank.db.job_queue import JobQueue
from reelrank.eventlog.base import ReceiptClock
from reelrank.runtime import Runtime
from reelrank.serving.queries import LiveView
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
