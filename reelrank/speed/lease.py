"""Which of several streams does the work. Two at once would be harmless, so this only spares wasted work.

It is a row of the store and not a lock of the database, so a standby takes over while the database is away too.
"""

import os
import secrets
import time
from collections.abc import Callable

import msgspec

from reelrank.domain.times import now_ms
from reelrank.monitoring.stream_state import FREE_LEASE, LEASE_KEY, LeaseHolder, lease_holder
from reelrank.serving.schema.generation_pointer import Generations
from reelrank.system.processes import this_host

LEASE_SECONDS = 12
_RENEW_SECONDS = 2


class Lease:
    """It has lapsed once this process has seen it unchanged for `LEASE_SECONDS`, so no two clocks are compared."""

    def __init__(self, generations: Generations, clock: Callable[[], float] = time.monotonic) -> None:
        self.is_held = False
        self._generations = generations
        self._clock = clock
        self._token = secrets.token_hex(8)
        self._seen: bytes | None = None
        self._seen_at = 0.0

    def renew(self) -> bool:
        """Take it if it is free or has lapsed. Returns whether it is ours."""
        if not self.is_held or self._clock() - self._seen_at >= _RENEW_SECONDS:
            self._generations.update_control(LEASE_KEY, self._renewed)
        return self.is_held

    def release(self) -> None:
        if self.is_held:
            self.is_held = False
            self._generations.update_control(
                LEASE_KEY, lambda stored: stored if stored and stored != self._seen else FREE_LEASE
            )

    def _renewed(self, stored: bytes | None) -> bytes:
        if stored != self._seen:
            self._seen, self._seen_at = stored, self._clock()
        holder = lease_holder(stored)
        has_lapsed = self._clock() - self._seen_at >= LEASE_SECONDS
        self.is_held = holder is None or holder.token == self._token or has_lapsed or holder.has_ended()
        if self.is_held:
            renewed = LeaseHolder(this_host(), os.getpid(), self._token, holder.renewal + 1 if holder else 0, now_ms())
            self._seen, self._seen_at = msgspec.json.encode(renewed), self._clock()
        return self._seen or FREE_LEASE
