"""Which of several streams does the work. Two at once would be harmless, so this only spares wasted work.

It is a row of the store and not a lock of the database, so a standby takes over while the database is away too.
"""

import os
import secrets
import socket
import time
from collections.abc import Callable

import msgspec
import psutil

from reelrank.serving.directory import Directory

LEASE_SECONDS = 12
_RENEW_SECONDS = 2
_KEY = b"stream"
_FREE = b"null"


class _Holder(msgspec.Struct):
    host: str
    pid: int
    token: str
    renewal: int

    def has_ended(self) -> bool:
        return self.host == socket.gethostname() and not psutil.pid_exists(self.pid)


class Lease:
    """It has lapsed once this process has seen it unchanged for `LEASE_SECONDS`, so no two clocks are compared."""

    def __init__(self, directory: Directory, clock: Callable[[], float] = time.monotonic) -> None:
        self.is_held = False
        self._directory = directory
        self._clock = clock
        self._token = secrets.token_hex(8)
        self._seen: bytes | None = None
        self._seen_at = 0.0

    def renew(self) -> bool:
        """Take it if it is free or has lapsed. Returns whether it is ours."""
        if not self.is_held or self._clock() - self._seen_at >= _RENEW_SECONDS:
            self._directory.update_control(_KEY, self._renewed)
        return self.is_held

    def release(self) -> None:
        if self.is_held:
            self.is_held = False
            self._directory.update_control(_KEY, lambda stored: stored if stored and stored != self._seen else _FREE)

    def _renewed(self, stored: bytes | None) -> bytes:
        if stored != self._seen:
            self._seen, self._seen_at = stored, self._clock()
        holder: _Holder | None = msgspec.json.Decoder(_Holder | None).decode(stored or _FREE)
        has_lapsed = self._clock() - self._seen_at >= LEASE_SECONDS
        self.is_held = holder is None or holder.token == self._token or has_lapsed or holder.has_ended()
        if self.is_held:
            renewed = _Holder(socket.gethostname(), os.getpid(), self._token, holder.renewal + 1 if holder else 0)
            self._seen, self._seen_at = msgspec.json.encode(renewed), self._clock()
        return self._seen or _FREE
