"""The impression log: each list of recommendations that a user was given, recorded without making them wait."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Annotated

import msgspec

from reelrank.domain.errors import InvalidEvent, ReelrankError
from reelrank.domain.events import decode_versioned
from reelrank.eventlog.base import EventLog, Extent, Message, Offsets, furthest

logger = logging.getLogger(__name__)

IMPRESSION_VERSION = 1
MAX_WAITING = 50_000

_YEAR_9999_MS = 253_370_764_800_000
_BATCH = 5000
_GATHER_SECONDS = 0.2
_WARNING_SECONDS = 30


class Impression(msgspec.Struct, frozen=True, gc=False):
    user_id: str
    time_ms: Annotated[int, msgspec.Meta(ge=0, lt=_YEAR_9999_MS)]
    model: str  # the label of the version that really made the list
    movie_ids: list[str]
    experiment: str | None = None
    arm: str | None = None  # the label that the experiment assigned
    fallback: bool = False  # popularity stood in, because the assigned model failed
    failed: bool = False  # the assigned model raised, timed out or could not load
    latency_ms: float = 0.0
    asked: str | None = None  # the label of the version that was asked; None if the store was down
    v: int = IMPRESSION_VERSION


_decode = msgspec.json.Decoder(Impression).decode
encode_impression = msgspec.json.Encoder().encode


def decode_impression(payload: bytes) -> Impression:
    """Raises `InvalidEvent`."""
    return decode_versioned(_decode, payload, "served list", IMPRESSION_VERSION)


def read_impressions(log: EventLog, start: Offsets, extent: Extent) -> Iterator[Impression]:
    """Those from `start` on that the log still has, without the malformed ones, which the archive reports."""
    for record in chain.from_iterable(log.read(furthest(start, extent.start), extent.end)):
        with suppress(InvalidEvent):
            yield decode_impression(record.payload)


class ImpressionLog:
    """Its thread lives only while impressions wait, and is no daemon, so a worker that exits writes them first."""

    def __init__(self, log: EventLog) -> None:
        self.dropped = 0
        self._log = log
        self._waiting: deque[Message] = deque()
        self._lock = threading.Lock()
        self._writing = threading.Lock()
        self._has_writer = False
        self._drops_told = 0
        self._quiet_until = 0.0

    def record(self, impression: Impression) -> None:
        """Never waits for the log and never raises. Past `MAX_WAITING`, impressions are dropped and counted."""
        try:
            message = Message(impression.user_id.encode(), encode_impression(impression))
        except (TypeError, ValueError):
            message = None
        with self._lock:
            if message is None or len(self._waiting) >= MAX_WAITING:
                self.dropped += 1
            else:
                self._waiting.append(message)
            if self._has_writer:
                return
            with suppress(RuntimeError):  # no thread is to be had; the next one tries again
                threading.Thread(target=self._write_until_idle, name="impressions", daemon=False).start()
                self._has_writer = True

    def flush(self) -> None:
        """Write what is waiting, now. Raises `Unavailable` if the log is down, and keeps them waiting."""
        with self._writing:
            for _ in range(0, len(self._waiting), _BATCH):
                with self._lock:
                    batch = list(islice(self._waiting, _BATCH))
                self._log.append(batch)
                with self._lock:
                    for _ in batch:
                        self._waiting.popleft()

    def _write_until_idle(self) -> None:
        while True:
            time.sleep(_GATHER_SECONDS)
            is_exiting, trouble = not threading.main_thread().is_alive(), None
            try:
                self.flush()
            except (ReelrankError, OSError, RuntimeError) as error:
                trouble = error
            with self._lock:
                if trouble and is_exiting:
                    self.dropped += len(self._waiting)
                    self._waiting.clear()
                self._has_writer = goes_on = bool(self._waiting)
            self._warn(trouble, at_once=not goes_on)
            if not goes_on:
                return

    def _warn(self, trouble: Exception | None, *, at_once: bool) -> None:
        drops = self.dropped - self._drops_told
        if (trouble or drops) and (at_once or time.monotonic() >= self._quiet_until):
            self._drops_told += drops
            self._quiet_until = time.monotonic() + _WARNING_SECONDS
            logger.warning("Served lists: %d dropped, %d waiting. %s", drops, len(self._waiting), trouble or "")
