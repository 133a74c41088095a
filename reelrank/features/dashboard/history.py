"""The dashboard's history of rates, lag and latency, at three resolutions and in a fixed number of rows."""

import json
from itertools import pairwise
from typing import NamedTuple

from reelrank.db.sqlite import SqliteFile
from reelrank.features.dashboard.request_counts import quantile_seconds
from reelrank.system.home import Home

SAMPLE_MS = 10_000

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
        self._sqlite = SqliteFile(home.root / "web" / "history.sqlite", part="history", synchronous="NORMAL")

    def add(self, sample: Sample) -> None:
        with self._file().transaction() as connection:
            for span, (step_ms, points) in SPANS.items():
                slot = sample.time_ms // step_ms
                connection.execute(_UPSERT, (span, slot, *sample[:-1], json.dumps(sample.buckets)))
                connection.execute(
                    "DELETE FROM samples WHERE span = ? AND slot NOT BETWEEN ? AND ?", (span, slot - points, slot)
                )

    def points(self, span: str, time_ms: int) -> list[Point]:
        """Oldest first. A time in which no server ran has one point with no values, which breaks a chart's line."""
        step_ms, count = SPANS[span]
        rows = self._file().query(
            """SELECT time_ms, events, lag, staleness, errors, buckets FROM samples
            WHERE span = ? AND slot >= ? ORDER BY slot""",
            (span, time_ms // step_ms - count),
        )
        samples = [Sample._make([*row[:-1], json.loads(row[-1])]) for row in rows]
        return [
            _between(earlier, later) if later.time_ms - earlier.time_ms <= 3 * step_ms else Point(later.time_ms)
            for earlier, later in pairwise(samples)
        ]

    def _file(self) -> SqliteFile:
        self._sqlite.create(_SCHEMA)
        return self._sqlite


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
