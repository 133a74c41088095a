"""Counts and durations of requests, summed over every web worker that has ever run in this home.

prometheus-client's multiprocess mode would not do: it leaves two files for every worker that was ever started, unless
the totals are wiped at each restart, and one damaged file fails every scrape. So only its file format is used.
"""

import logging
import struct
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

from flask import Flask
from prometheus_client import mmap_dict

from reelrank.domain.errors import ReelrankError
from reelrank.system.files import file_lock
from reelrank.system.home import Home

logger = logging.getLogger(__name__)

BOUNDS_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0)

_METHODS = {"GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS"}
_SECONDS = "seconds"
_FILE_BYTES = 1 << 18  # about 4,000 numbers
_DAMAGED = (RuntimeError, ValueError, struct.error)
_MappedNumbers: Any = mmap_dict.MmapedDict


class RequestCounter:
    """Counts into a memory-mapped file. A new worker goes on with a dead one's, so restarts add no files."""

    def __init__(self, home: Home) -> None:
        self._folder = _folder(home)
        self._lock = threading.Lock()
        self._claim = ExitStack()
        self._numbers: Any = None
        self._has_warned = False

    def add(self, route: str, method: str, status: str, seconds: float) -> None:
        """`route` is a pattern and never a path, so that no visitor can add labels."""
        bucket = bisect_left(BOUNDS_SECONDS, seconds)
        key = f"{route} {method if method in _METHODS else 'other'} {status}"
        with self._lock:
            try:
                numbers = self._numbers = self._numbers or self._open()
                for name, amount in (f"{key} {bucket}", 1), (f"{key} {_SECONDS}", seconds):
                    numbers.write_value(name, numbers.read_value(name)[0] + amount, 0)
            except OSError as error:
                if not self._has_warned:
                    logger.warning("Requests are not being counted: %s", error)
                self._has_warned = True

    def _open(self) -> Any:
        self._claim.close()
        for number in count():
            with suppress(ReelrankError):
                self._claim.enter_context(file_lock(self._folder / f"{number}.lock", refusal="A worker has it."))
                break
        path = self._folder / f"{number}.counts"
        try:
            return _mapped(path)
        except _DAMAGED:  # by a power cut; Prometheus copes with a counter that starts again
            path.unlink()
            return _mapped(path)


def _mapped(path: Path) -> Any:
    """Its room is taken first. On a full disk, the first write to a page of a sparse mapping kills the process."""
    with path.open("ab") as file:
        file.write(bytes(max(0, _FILE_BYTES - file.tell())))
    return _MappedNumbers(path)


class RequestTotals:
    """What all workers have counted up to now."""

    def __init__(self, home: Home) -> None:
        self.requests: Counter[tuple[str, str, str]] = Counter()  # by route, method and status
        self.seconds: defaultdict[str, float] = defaultdict(float)  # by route
        # By route, the requests up to each bound and over the last. They are not cumulative.
        self.buckets: defaultdict[str, list[int]] = defaultdict(lambda: [0] * (len(BOUNDS_SECONDS) + 1))
        for path in _folder(home).glob("*.counts"):
            with suppress(FileNotFoundError, *_DAMAGED):
                for key, value, *_ in _MappedNumbers.read_all_values_from_file(path):
                    route, method, status, what = key.rsplit(" ", 3)
                    if what == _SECONDS:
                        self.seconds[route] += value
                    else:
                        self.buckets[route][int(what)] += int(value)
                        self.requests[route, method, status] += int(value)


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
