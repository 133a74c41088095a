"""The time at which an event is received."""

import threading

from reelrank.domain.times import now_ms


class ReceiptClock:
    """Gives events their time received, so that of two within a millisecond the later still wins.

    Only a repeat of the same user and movie is moved on: a burst of other votes never runs ahead of the real time.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._now_ms = 0
        self._latest: dict[tuple[str, str], int] = {}

    def received_ms(self, user_id: str | int, movie_id: str | int) -> int:
        key = str(user_id).strip(), str(movie_id).strip()
        with self._lock:
            if (now := now_ms()) > self._now_ms:
                self._now_ms = now
                self._latest = {seen: stamp for seen, stamp in self._latest.items() if stamp >= now}
            self._latest[key] = stamp = max(self._now_ms, self._latest.get(key, 0) + 1)
            return stamp
