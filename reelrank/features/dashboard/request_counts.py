"""Counts and durations of requests, summed over every web worker that has ever run in this home.

prometheus-client's multiprocess mode would not do: it leaves two files for every worker that was ever started, unless
the totals are wiped at each restart, and one damaged file fails every scrape.
"""

import logging
import threading
import time
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

import numpy as np
from flask import Flask

from reelrank.system.files import Busy, file_lock
from reelrank.system.home import Home

logger = logging.getLogger(__name__)

BOUNDS_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0)

_METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS"}
# A file is a table, with a row for each status, method and route. An empty key marks a free row.
_ROW = np.dtype([("key", "S128"), ("seconds", "f8"), ("buckets", "u8", len(BOUNDS_SECONDS) + 1)])
_FILE_BYTES = 2048 * _ROW.itemsize


class RequestCounter:
    """Counts into a memory-mapped file. A new worker goes on with a dead one's, so restarts add no files."""

    def __init__(self, home: Home) -> None:
        self._folder = _folder(home)
        self._lock = threading.Lock()
        self._claim = ExitStack()
        self._table: Any = None
        self._rows: dict[bytes, int] = {}
        self._has_warned = False

    def add(self, route: str, method: str, status: str, seconds: float) -> None:
        """`route` is a pattern and never a path, so that no visitor can add labels."""
        key = f"{status} {method if method in _METHODS else 'other'} {route}".encode()
        with self._lock:
            try:
                row = self._rows[key] if key in self._rows else self._find_row(key)
            except (OSError, IndexError) as error:  # no room on the disk, or in the table
                if not self._has_warned:
                    logger.warning("Requests are not being counted: %s", error)
                self._has_warned = True
            else:
                self._table["seconds"][row] += seconds
                self._table["buckets"][row, bisect_left(BOUNDS_SECONDS, seconds)] += 1

    def _find_row(self, key: bytes) -> int:
        if self._table is None:
            self._table = np.asarray(np.memmap(self._claim_file(), _ROW))
        keys = self._table["key"]
        self._rows[key] = row = int(np.flatnonzero((keys == key) | (keys == b""))[0])
        keys[row] = key
        return row

    def _claim_file(self) -> Path:
        self._claim.close()
        for number in count():
            with suppress(Busy):
                self._claim.enter_context(file_lock(self._folder / f"{number}.lock", refusal="A worker has it."))
                break
        path = self._folder / f"{number}.counts"
        if not _is_whole(path):  # Prometheus copes with a counter that starts again
            # Not sparse: on a full disk, the first write to a page of a sparse mapping kills the process.
            path.write_bytes(bytes(_FILE_BYTES))
        return path


def _is_whole(path: Path) -> bool:
    return path.exists() and path.stat().st_size == _FILE_BYTES


class RequestTotals:
    """What all workers have counted up to now."""

    def __init__(self, home: Home) -> None:
        self.requests: Counter[tuple[str, str, str]] = Counter()  # by route, method and status
        self.seconds: defaultdict[str, float] = defaultdict(float)  # by route
        # By route, the requests up to each bound and over the last. They are not cumulative.
        self.buckets: defaultdict[str, list[int]] = defaultdict(lambda: [0] * (len(BOUNDS_SECONDS) + 1))
        for path in filter(_is_whole, _folder(home).glob("*.counts")):
            table = np.fromfile(path, _ROW)
            with suppress(ValueError):  # a damaged key
                for key, seconds, buckets in table[table["buckets"].any(axis=1)]:
                    status, method, route = key.decode().split(" ", 2)
                    self.requests[route, method, status] += int(buckets.sum())
                    self.seconds[route] += float(seconds)
                    self.buckets[route] = np.add(self.buckets[route], buckets.tolist()).tolist()


def quantile_seconds(buckets: list[int], quantile: float) -> float | None:
    """Interpolated within its bucket, as Prometheus does it."""
    rank = quantile * sum(buckets)
    if not rank:
        return None
    for low, high, requests in zip((0, *BOUNDS_SECONDS), BOUNDS_SECONDS, buckets, strict=False):
        if rank <= requests:
            return low + (high - low) * rank / requests
        rank -= requests
    return BOUNDS_SECONDS[-1]


def _folder(home: Home) -> Path:
    return home.root / "web" / "metrics"


def count_requests(app: Flask, home: Home) -> None:
    """Below Flask, so that the time includes routing and every hook."""
    respond, count = app.wsgi_app, RequestCounter(home).add

    def respond_and_count(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        started = time.perf_counter()

        def start(status: str, *rest: Any) -> Any:
            route = rule.rule if (rule := environ["werkzeug.request"].url_rule) else "unmatched"
            count(route, environ["REQUEST_METHOD"], status[:3], time.perf_counter() - started)
            return start_response(status, *rest)

        return respond(environ, start)

    app.wsgi_app = respond_and_count  # type: ignore[method-assign]
