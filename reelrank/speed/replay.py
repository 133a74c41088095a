"""The producer: sends a ratings file to the log, as if its users were voting now."""

import logging
import math
import signal
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.detect.data_files import open_data_files
from reelrank.data_prep.options import DEFAULT_OPTIONS, ReadOptions
from reelrank.data_prep.validate.matching import stored_matcher
from reelrank.data_prep.validate.row_reader import FileReader, readers_on_one_scale
from reelrank.domain.errors import InvalidValue, ReelrankError
from reelrank.domain.events import EVENT_VERSION, TYPES, Event
from reelrank.domain.scale import Scale
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.eventlog.base import EventLog, ReceiptClock
from reelrank.warehouse.master.event_order import IS_MINUTE, LONGEST_PAUSE_MS, WATCH_COLUMNS
from reelrank.warehouse.master.master_data import MasterData
from reelrank.warehouse.master.user_data import are_erased_events, as_merged

logger = logging.getLogger(__name__)

MIN_RATE = 0.2
CHUNK_EVENTS = 5000

_SENDS_A_SECOND = 20  # at a set rate; each send waits for the disk
_PROGRESS_SECONDS = 10
_COLUMNS = ("type", "user_id", "movie_id", "steps", "time_ms", "kind", "show")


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
    as_now: bool = False,
) -> ReplayReport:
    """Send the file's valid rows in order, `rate` a second or else at full speed. Ctrl-C ends it with a report."""
    if rate is not None and not MIN_RATE <= rate < math.inf:
        raise InvalidValue("--rate", f"must be {MIN_RATE} or more events a second. Leave it out for full speed.")
    if as_now and options.as_of_ms is not None:
        raise InvalidValue("--as-now", "cannot go with --as-of.")
    size = CHUNK_EVENTS if rate is None else min(CHUNK_EVENTS, math.ceil(rate / _SENDS_A_SECOND))
    sent = rejected = 0
    try:
        with open_data_files([path], options) as (files, _):
            manifest = master.manifest()
            wanted = [file for file in files if file.format.subject == "ratings"]
            needs_catalogue = any(file.format.is_personal for file in wanted)
            catalogue = stored_matcher(master, manifest.loads) if needs_catalogue else None
            readers, scale = readers_on_one_scale(wanted, options, manifest.scale, catalogue)
            if not readers or not scale:
                raise ReelrankError(f"{path} holds no ratings. Load movies and links with `reelrank ingest`.")
            # Nothing can be taken back from the log, so a file that is going to be refused is refused first.
            rejected = sum(len(checked.rejected) for reader in readers for checked in reader.batches())
            make_events = _EventMaker(scale, options.as_of_ms)
            started = reported = time.monotonic()
            erased, merges = master.erased, [] if as_now else master.merges.done()
            for chunk in _chunks(readers, size):
                rows = as_merged(chunk, merges, erased_users := erased.read())
                if erased_users:
                    kept = rows.filter(pc.invert(are_erased_events(rows, erased_users, DAY_MS)))
                    rows, rejected = kept, rejected + len(rows) - len(kept)
                if rows["steps"].null_count < len(rows):
                    master.settle_scale(scale)
                # Timed from the start, not from the last send, so that delays do not add up.
                if rate and (wait := started + sent / rate - time.monotonic()) > 0:
                    time.sleep(wait)
                events = make_events(rows.drop_columns("time_ms") if as_now else rows)
                with _interrupt_held():
                    log.send(events)
                    sent += len(events)
                if time.monotonic() - reported >= _PROGRESS_SECONDS:
                    reported = time.monotonic()
                    logger.info("Sent %s events so far", f"{sent:,}")
    except KeyboardInterrupt:
        return ReplayReport(sent, rejected, interrupted=True)
    return ReplayReport(sent, rejected, interrupted=False)


def _chunks(readers: list[FileReader], size: int) -> Iterator[pa.Table]:
    latest_minutes: dict[tuple[str, str], int] = {}
    for reader in readers:
        for accepted, _, _ in reader.batches(quiet=True):
            rows = _without_further_minutes(accepted, latest_minutes)
            for start in range(0, len(rows), size):
                yield rows.slice(start, size)


def _without_further_minutes(rows: pa.Table, latest: dict[tuple[str, str], int]) -> pa.Table:
    if IS_MINUTE not in rows.column_names:
        return rows
    is_wanted = ~rows[IS_MINUTE].to_numpy()
    minutes = np.flatnonzero(~is_wanted)
    columns = (rows[name].take(minutes).to_pylist() for name in WATCH_COLUMNS)
    for row, user_id, movie_id, time_ms in zip(minutes, *columns, strict=True):
        is_wanted[row] = abs(time_ms - latest.get((user_id, movie_id), -math.inf)) > LONGEST_PAUSE_MS
        latest[user_id, movie_id] = time_ms
    return rows.filter(is_wanted)


class _EventMaker:
    def __init__(self, scale: Scale, as_of_ms: int | None) -> None:
        self._scale = scale
        self._as_of_ms = as_of_ms
        self._receipts = ReceiptClock()
        self._undated: Counter[tuple[str, str]] = Counter()

    def __call__(self, rows: pa.Table) -> list[Event]:
        now = now_ms()
        events = []
        columns = (rows[name].to_pylist() if name in rows.column_names else [None] * len(rows) for name in _COLUMNS)
        for code, user_id, movie_id, steps, stated_ms, kind, show in zip(*columns, strict=True):
            time_ms, received_ms = stated_ms, now
            if time_ms is None and self._as_of_ms is not None:
                time_ms = self._as_of_ms + self._undated[user_id, movie_id]  # later rows later
                self._undated[user_id, movie_id] += 1
            if time_ms is None or time_ms > now:  # a time left in the future would beat the user's next vote
                time_ms = received_ms = self._receipts.received_ms(user_id, movie_id)
            rating = None if steps is None else self._scale.ratings[steps]
            what = EVENT_VERSION, TYPES[code], user_id, movie_id
            events.append(Event(*what, time_ms, received_ms, rating, kind, show))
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
