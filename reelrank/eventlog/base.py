"""What the rest of reelrank knows of an event log."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import msgspec

from reelrank.domain.errors import InvalidEvent, ReelrankError
from reelrank.domain.events import Edit, Event, Logged, decode_event, encode_event
from reelrank.domain.scale import Scale
from reelrank.domain.times import now_ms
from reelrank.domain.wording import counted

# Per partition, the offset of the next record. A partition left out is at 0.
Offsets = dict[int, int]

MAX_QUARANTINED_BYTES = 2000


class Position(msgspec.Struct, frozen=True):
    """Offsets mean nothing without their log: a recreated topic starts at 0 again."""

    log_id: str
    offsets: Offsets


class Extent(NamedTuple):
    """The records that a log holds now."""

    log_id: str
    start: Offsets
    end: Offsets

    @property
    def end_position(self) -> Position:
        return Position(self.log_id, self.end)


class Message(NamedTuple):
    key: bytes
    payload: bytes


class Record(NamedTuple):
    partition: int
    offset: int
    logged_ms: int
    payload: bytes
    key: bytes = b""  # only Kafka keeps it

    def excerpt(self) -> str:
        """The payload as the quarantine keeps it."""
        return self.payload[:MAX_QUARANTINED_BYTES].decode(errors="backslashreplace")


class EventsLost(ReelrankError):
    """The log no longer holds records that were never archived."""

    def __init__(self, count: int, noun: str = "event") -> None:
        super().__init__(
            f"EVENTS LOST: the log has dropped up to {counted(count, noun)} unarchived. "
            "Stop it expiring records (retention.ms=-1, retention.bytes=-1), run `reelrank batch --accept-loss`, "
            "and send the events again if you have them."
        )


class EventLog(ABC):
    """Safe to share between threads. It connects on first use, and raises `Unavailable` when it cannot."""

    @abstractmethod
    def append(self, messages: Sequence[Message]) -> Position:
        """Return the position just after them, once every one is durable. One key always goes to one partition."""

    @abstractmethod
    def extent(self) -> Extent: ...

    @abstractmethod
    def read(self, start: Offsets, end: Offsets) -> Iterator[list[Record]]:
        """The records from `start` up to `end`, in bounded chunks, each partition in order.

        Offsets may skip numbers. Raises `EventsLost` if `start` is below what the log still holds.
        """

    @abstractmethod
    def trim(self, before: Offsets, older_than_ms: int) -> int:
        """Drop the records that are both below `before` and that old. Returns how many offsets went."""

    @abstractmethod
    def close(self) -> None: ...

    def events(self, start: Offsets, end: Offsets, scale: Scale) -> Iterator[Event]:
        """Those of a user about a movie."""
        return (event for event in self.decoded(start, end, scale) if isinstance(event, Event))

    def decoded(self, start: Offsets, end: Offsets, scale: Scale) -> Iterator[Logged]:
        """Without the malformed ones, which the stream and the batch account for."""
        for record in chain.from_iterable(self.read(start, end)):
            with suppress(InvalidEvent):
                yield decode_event(record.payload, record.logged_ms, scale)

    def send(self, events: Iterable[Logged]) -> Position:
        keyed = ((event.movie_id if isinstance(event, Edit) else event.user_id, event) for event in events)
        return self.append([Message(key.encode(), encode_event(event)) for key, event in keyed])


def distance(start: Offsets, end: Offsets) -> int:
    """How many offsets lie from `start` up to `end`."""
    return sum(max(0, offset - start.get(partition, 0)) for partition, offset in end.items())


def furthest(first: Offsets, second: Offsets) -> Offsets:
    return {partition: max(first.get(partition, 0), second.get(partition, 0)) for partition in first | second}


def end_of(records: Iterable[Record]) -> Offsets:
    """Each partition's records are in order."""
    return {record.partition: record.offset + 1 for record in records}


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
