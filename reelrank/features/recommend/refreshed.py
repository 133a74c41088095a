"""A value that threads share, and that is worked out again when it has grown old."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")

_TIME_SHARE = 0.05  # the most that working it out may take


class Refreshed(Generic[T]):
    """The caller who finds it old does the work. Meanwhile the others get the old value, if it is only just so."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._lock = threading.Lock()
        self._held: tuple[T, float] | None = None  # and until when it is good

    def get(self, compute: Callable[[], T]) -> T:
        held, now = self._held, time.monotonic()
        if held and now < held[1]:
            return held[0]
        patience = -1 if held is None else 0 if now < held[1] + self._seconds else self._seconds
        if not self._lock.acquire(timeout=patience):
            assert held
            return held[0]
        try:
            if self._held is None or self._held is held:
                started = time.thread_time()
                value = compute()
                seconds = max(self._seconds, (time.thread_time() - started) / _TIME_SHARE)
                self._held = value, time.monotonic() + seconds
            return self._held[0]
        finally:
            self._lock.release()

    def last(self) -> T | None:
        return self._held[0] if self._held else None
