"""/metrics, for Prometheus."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate

from apiflask import APIBlueprint
from flask import Response
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from reelrank.db.tables import alerts, runs
from reelrank.domain.errors import ReelrankError
from reelrank.features.dashboard.request_counts import BOUNDS_SECONDS, RequestTotals
from reelrank.monitoring.health import PARTS, Health
from reelrank.monitoring.runs import OK
from reelrank.webapp.auth.access import needs
from reelrank.webapp.backend import backend

blueprint = APIBlueprint("metrics", __name__, enable_openapi=False)


@blueprint.get("/metrics")
@needs("operator")
def get_metrics() -> Response:
    """Requests, health, runs and alerts, in Prometheus's text format."""
    return Response(generate_latest(_Site()), content_type="text/plain; version=0.0.4; charset=utf-8")


class _Site(Collector):
    def collect(self) -> Iterator[Metric]:
        health = backend().runtime.health.full()
        yield from _of_requests(RequestTotals(backend().runtime.home))
        yield from _of_health(health)
        if "database" not in health.down:
            with suppress(ReelrankError):
                yield from _of_database()


def _of_requests(totals: RequestTotals) -> Iterator[Metric]:
    requests = CounterMetricFamily("reelrank_http_requests", "Requests answered.", labels=["route", "method", "status"])
    for labels, count in sorted(totals.requests.items()):
        requests.add_metric(labels, count)
    yield requests
    durations = HistogramMetricFamily("reelrank_http_request_duration_seconds", "Time in the app.", labels=["route"])
    bounds = [*map(str, BOUNDS_SECONDS), "+Inf"]
    for route, buckets in sorted(totals.buckets.items()):
        durations.add_metric([route], list(zip(bounds, accumulate(buckets), strict=True)), totals.seconds[route])
    yield durations


def _of_health(health: Health) -> Iterator[Metric]:
    up = GaugeMetricFamily("reelrank_part_up", "Whether a part answers.", labels=["part"])
    for part in PARTS:
        up.add_metric([part], int(part not in health.down))
    yield up
    problems = GaugeMetricFamily("reelrank_problem", "1 for each problem there is now.", labels=["kind", "severity"])
    for problem in health.problems:
        problems.add_metric([problem.kind, problem.severity], 1)
    yield problems
    stream = health.stream
    if stream.events is not None:
        yield CounterMetricFamily("reelrank_events", "Events written to the log.", stream.events)
    built_seconds = stream.built_ms and stream.built_ms / 1000
    for name, meaning, value in (
        ("open_alerts", "Alerts that have not been dealt with.", health.open_alerts),
        ("disk_free_bytes", "Free room on the home's disk.", health.disk.free_bytes),
        ("disk_size_bytes", "The size of the home's disk.", health.disk.size_bytes),
        ("stream_up", "Whether a stream is at work.", stream.is_at_work),
        ("stream_lag_events", "Events that are logged and not yet served.", stream.lag),
        ("stream_staleness_seconds", "How long the oldest of them has waited.", stream.staleness_seconds),
        ("generation_built_timestamp_seconds", "When the live generation was built.", built_seconds),
    ):
        if value is not None:
            yield GaugeMetricFamily(f"reelrank_{name}", meaning, value)


def _of_database() -> Iterator[Metric]:
    database = backend().database
    last = GaugeMetricFamily("reelrank_last_success_timestamp_seconds", "When a run last ended well.", labels=["kind"])
    successes = select(runs.c.kind, func.max(runs.c.updated_ms).label("ended_ms")).where(runs.c.status == OK)
    for row in database.query(successes.group_by(runs.c.kind)):
        last.add_metric([row.kind], row.ended_ms / 1000)
    yield last
    raised = GaugeMetricFamily("reelrank_alerts", "Alerts on record.", labels=["kind"])
    for row in database.query(select(alerts.c.kind, func.count().label("raised")).group_by(alerts.c.kind)):
        raised.add_metric([row.kind], row.raised)
    yield raised
    for feature in backend().runtime.features:
        yield from feature.metrics(backend().runtime)
