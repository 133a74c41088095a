"""Timing every request, and taking the samples that the dashboard's history is made of."""

import logging
import time
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask

from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import now_ms
from reelrank.features.dashboard.history import SAMPLE_MS, History, Sample
from reelrank.features.dashboard.request_counts import BOUNDS_SECONDS, RequestCounter, RequestTotals
from reelrank.features.dashboard.stream_state import StreamState, stream_state
from reelrank.runtime import Runtime
from reelrank.webapp.backend import backend

logger = logging.getLogger(__name__)

_OPERATORS_ROUTES = ("/dashboard", "/metrics")  # looking at the charts should not move them


def install(app: Flask) -> None:
    """Below Flask, so that the time includes routing and every hook."""
    respond, count = app.wsgi_app, RequestCounter(backend().runtime.home).add

    def respond_and_count(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        started = time.perf_counter()

        def start(status: str, *rest: Any) -> Any:
            route = rule.rule if (rule := environ["werkzeug.request"].url_rule) else "unmatched"
            count(route, environ["REQUEST_METHOD"], status[:3], time.perf_counter() - started)
            return start_response(status, *rest)

        return respond(environ, start)

    app.wsgi_app = respond_and_count  # type: ignore[method-assign]


def _sample(stream: StreamState, totals: RequestTotals) -> Sample:
    routes = {route for route in totals.buckets if not route.startswith(_OPERATORS_ROUTES)}
    buckets = [sum(totals.buckets[route][bucket] for route in routes) for bucket in range(len(BOUNDS_SECONDS) + 1)]
    errors = sum(count for (route, _, status), count in totals.requests.items() if route in routes and status >= "500")
    return Sample(now_ms(), stream.events, stream.lag, stream.staleness_seconds, errors, buckets)


def keep_sampling(runtime: Runtime) -> None:
    """One worker does it. The others wait for its lock, and one of them takes over when it ends."""
    history, is_failing = History(runtime.home), False
    with runtime.home.lock("history"):
        while True:
            try:
                history.add(_sample(stream_state(runtime.queries, runtime.log), RequestTotals(runtime.home)))
                is_failing = False
            except (ReelrankError, OSError) as error:
                if not is_failing:
                    logger.warning("The dashboard's history is not being kept. %s", error)
                is_failing = True
            time.sleep((SAMPLE_MS - now_ms() % SAMPLE_MS) / 1000)
