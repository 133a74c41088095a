"""The dashboard's history of rates, lag and latency, at three resolutions and in a fixed number of rows."""

import json
import math
from itertools import pairwise
from typing import NamedTuple

from reelrank.db.sqlite import SqliteFile
from reelrank.domain.times import now_ms
from reelrank.features.dashboard import SAMPLE_MS
from reelrank.features.dashboard.request_counts import BOUNDS_SECONDS, RequestTotals, quantile_seconds
from reelrank.monitoring.stream_state import StreamState
from reelrank.system.home import Home

_MINUTE_MS = 60_000
_OPERATORS_ROUTES = ("/dashboard", "/metrics")  # looking at the charts should not move them

# For each span that can be shown, the length of a point and the number of points.
SPANS = {"hour": (SAMPLE_MS, 360), "day": (300_000, 288), "fortnight": (3_600_000, 336)}

_SCHEMA = """
    CREATE TABLE samples (
        span TEXT, slot INTEGER, time_ms INTEGER, events INTEGER, lag INTEGER, staleness REAL, errors INTEGER,
        buckets TEXT, PRIMARY KEY (span, slot)
    ) WITHOUT ROWID
"""
# A slot keeps its last totals and its worst lag.
_UPSERT = """
    INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
        time_ms = excluded.time_ms, events = excluded.events, errors = excluded.errors, buckets = excluded.buckets,
        lag = coalesce(max(lag, excluded.lag), lag, excluded.lag),
        staleness = coalesce(max(staleness, excluded.staleness), staleness, excluded.staleness)
"""


class Sample(NamedTuple):
    """Counts are totals since the home was made."""

    time_ms: int
    events: int | None
    lag: int | None
    staleness_seconds: float | None
    errors: int
    buckets: list[int]  # requests, by duration


class Point(NamedTuple):
    """Rates are for each second."""

    time_ms: int
    event_rate: float | None = None
    lag: int | None = None
    staleness_seconds: float | None = None
    request_rate: float | None = None
    error_rate: float | None = None
    p50_ms: float | None = None
    p95_ms: float | None = None
    p99_ms: float | None = None


class History:
    def __init__(self, home: Home) -> None:
        self._file = SqliteFile(home.root / "web/history.sqlite", part="history", synchronous="NORMAL", schema=_SCHEMA)

    def add(self, sample: Sample) -> None:
        with self._file.transaction() as connection:
            for span, (step_ms, points) in SPANS.items():
                slot = sample.time_ms // step_ms
                connection.execute(_UPSERT, (span, slot, *sample[:-1], json.dumps(sample.buckets)))
                connection.execute(
                    "DELETE FROM samples WHERE span = ? AND slot NOT BETWEEN ? AND ?", (span, slot - points, slot)
                )

    def points(self, span: str, time_ms: int) -> list[Point]:
        """Oldest first. A time in which no server ran has one point with no values, which breaks a chart's line.

        They are finer than the span's own for as long as finer ones reach back as far, as on a young site.
        """
        own_step_ms, count = SPANS[span]
        since_ms = time_ms - own_step_ms * count
        choices = [(self._samples(name, since_ms), step) for name, (step, _) in SPANS.items() if step <= own_step_ms]
        samples, step_ms = min(choices, key=lambda choice: choice[0][0].time_ms if choice[0] else math.inf)
        return [
            _between(earlier, later) if later.time_ms - earlier.time_ms <= 3 * step_ms else Point(later.time_ms)
            for earlier, later in pairwise(samples)
        ]

    def last_minute(self, time_ms: int) -> Point:
        samples = self._samples("hour", time_ms - _MINUTE_MS - SAMPLE_MS)
        return _between(samples[0], samples[-1]) if len(samples) > 1 else Point(time_ms)

    def _samples(self, span: str, since_ms: int) -> list[Sample]:
        rows = self._file.query(
            """SELECT time_ms, events, lag, staleness, errors, buckets FROM samples
            WHERE span = ? AND time_ms >= ? ORDER BY slot""",
            (span, since_ms),
        )
        return [Sample._make([*row[:-1], json.loads(row[-1])]) for row in rows]


def _between(earlier: Sample, later: Sample) -> Point:
    def rate(before: int | None, after: int | None) -> float | None:
        if before is None or after is None or after < before:  # a total that fell has started again
            return None
        return round(1000 * (after - before) / (later.time_ms - earlier.time_ms), 3)

    def latency_ms(quantile: float) -> float | None:
        seconds = quantile_seconds(buckets, quantile) if min(buckets) >= 0 else None
        return seconds and round(1000 * seconds, 2)

    buckets = [after - before for before, after in zip(earlier.buckets, later.buckets, strict=False)]
    return Point(
        later.time_ms,
        rate(earlier.events, later.events),
        later.lag,
        later.staleness_seconds,
        rate(sum(earlier.buckets), sum(later.buckets)),
        rate(earlier.errors, later.errors),
        *map(latency_ms, (0.5, 0.95, 0.99)),
    )


def sample_of(stream: StreamState, totals: RequestTotals) -> Sample:
    routes = {route for route in totals.buckets if not route.startswith(_OPERATORS_ROUTES)}
    buckets = [sum(totals.buckets[route][bucket] for route in routes) for bucket in range(len(BOUNDS_SECONDS) + 1)]
    errors = sum(count for (route, _, status), count in totals.requests.items() if route in routes and status >= "500")
    return Sample(now_ms(), stream.events, stream.lag, stream.staleness_seconds, errors, buckets)
