"""Requests that wait for something to happen in another process."""

import threading
import time
from collections.abc import Callable
from contextlib import nullcontext

from flask import request
from werkzeug.exceptions import ServiceUnavailable

SPARE_THREAD = "reelrank.spare_thread"  # the server puts it into a request's environ
MAX_WAITING = 200  # requests of one kind in each worker

_POLLS_A_SECOND = 200  # of all of those

stopping = threading.Event()  # set when the worker is to end, which ends every wait


class Waiters:
    """None holds a thread that other requests need, and the more they are, the less often each looks."""

    def __init__(self, poll_seconds: float) -> None:
        self._poll_seconds = poll_seconds
        self._lock = threading.Lock()
        self._count = 0

    def wait(self, has_happened: Callable[[], object], seconds: float) -> bool:
        """Whether it happened in time."""
        deadline = time.monotonic() + seconds
        if (found := has_happened()) or not seconds:
            return bool(found)
        try:
            if self._add(1) > MAX_WAITING:
                raise ServiceUnavailable("Too many requests are waiting. Try this one again shortly.", retry_after=1)
            with request.environ.get(SPARE_THREAD, nullcontext)():
                while not (found or stopping.is_set()) and (left := deadline - time.monotonic()) > 0:
                    stopping.wait(min(left, max(self._poll_seconds, self._count / _POLLS_A_SECOND)))
                    found = has_happened()
        finally:
            self._add(-1)
        return bool(found)

    def _add(self, change: int) -> int:
        with self._lock:
            self._count += change
            return self._count
