"""The producer: sends a ratings file to the log, as if its users were voting now."""

import logging
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from reelrank.data_prep.options import DEFAULT_OPTIONS, ReadOptions
from reelrank.data_prep.reading import FileReader
from reelrank.data_prep.recognition import open_data_files
from reelrank.domain.errors import InvalidValue, ReelrankError
from reelrank.domain.events import EVENT_VERSION, Event, EventType, ReceiptClock
from reelrank.domain.scale import Scale
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import EventLog
from reelrank.warehouse.master import MasterData

logger = logging.getLogger(__name__)

MIN_RATE = 0.2
CHUNK_EVENTS = 5000

_SENDS_A_SECOND = 20  # at a set rate; each send waits for the disk
_PROGRESS_SECONDS = 10


class ReplayReport(NamedTuple):
    sent: int
    rejected: int
    interrupted: bool


def replay(
    master: MasterData,
    log: EventLog,
    path: Path,
    rate: float | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
    *,
    clock: Callable[[], float] = time.monotonic,
    sleep: Callable[[float], object] = time.sleep,
) -> ReplayReport:
    """Send the file's valid rows in order, `rate` a second or else at full speed. Ctrl-C ends it with a report."""
    if rate is not None and not MIN_RATE <= rate < math.inf:
        raise InvalidValue("--rate", f"must be {MIN_RATE} or more events a second. Leave it out for full speed.")
    size = CHUNK_EVENTS if rate is None else min(CHUNK_EVENTS, math.ceil(rate / _SENDS_A_SECOND))
    sent = rejected = 0
    try:
        with open_data_files([path], options) as (files, _):
            scale = master.manifest().scale
            readers = [FileReader(file, options, scale, now_ms()) for file in files if file.format.subject == "ratings"]
            if not readers:
                raise ReelrankError(f"{path} holds no ratings. Load movies and links with `reelrank ingest`.")
            # Nothing can be taken back from the log, so a file that is going to be refused is refused first.
            rejected = sum(len(checked.rejected) for reader in readers for checked in reader.batches())
            receipts = ReceiptClock()
            started = reported = clock()
            for rows, scale in _chunks(readers, size):
                if not sent:
                    master.settle_scale(scale)
                # Timed from the start, not from the last send, so that delays do not add up.
                if rate and (wait := started + sent / rate - clock()) > 0:
                    sleep(wait)
                events = _events(rows, scale, receipts)
                with _interrupt_held():
                    log.send(events)
                    sent += len(events)
                if clock() - reported >= _PROGRESS_SECONDS:
                    reported = clock()
                    logger.info("Sent %s events so far", f"{sent:,}")
    except KeyboardInterrupt:
        return ReplayReport(sent, rejected, interrupted=True)
    return ReplayReport(sent, rejected, interrupted=False)


def _chunks(readers: list[FileReader], size: int) -> Iterator[tuple[pa.Table, Scale]]:
    for reader in readers:
        for accepted, _, _ in reader.batches(quiet=True):
            for start in range(0, len(accepted), size):
                yield accepted.slice(start, size), reader.scale


def _events(rows: pa.Table, scale: Scale, receipts: ReceiptClock) -> list[Event]:
    now = now_ms()
    events = []
    columns = (rows[name].to_pylist() for name in ("user_id", "movie_id", "steps", "time_ms"))
    for user_id, movie_id, steps, time_ms in zip(*columns, strict=True):
        received_ms = now
        if time_ms is None or time_ms > now:  # a time left in the future would beat the user's next vote
            time_ms = received_ms = receipts.received_ms(user_id, movie_id)
        event_type, rating = (EventType.WITHDRAWAL, None) if steps is None else (EventType.RATING, scale.ratings[steps])
        events.append(Event(EVENT_VERSION, event_type, user_id, movie_id, time_ms, received_ms, rating))
    return events


@contextmanager
def _interrupt_held() -> Iterator[None]:
    """Put off Ctrl-C until the block ends, so that the count of events sent is exact."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    held = []
    signal.signal(signal.SIGINT, lambda number, _: held.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if held:
        raise KeyboardInterrupt
