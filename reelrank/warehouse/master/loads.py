"""Writing a load: its files first, then one manifest write that commits it."""

import hashlib
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from reelrank.domain.errors import Reason
from reelrank.domain.events import SECTIONS, TYPE_CODES, EventType
from reelrank.domain.scale import Scale
from reelrank.domain.tally import Tally
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.eventlog.base import Position
from reelrank.warehouse.master.buckets import BucketSpill, bucket_file_name, bucket_of_file
from reelrank.warehouse.master.draft import Draft, open_draft
from reelrank.warehouse.master.event_order import (
    IDENTITY,
    IS_MINUTE,
    LONGEST_PAUSE_MS,
    WATCH_COLUMNS,
    join_minutes,
    receipt_times,
    repeated_rows,
    sort_events,
)
from reelrank.warehouse.master.manifest import Load, Manifest, Origin, SourceFile
from reelrank.warehouse.master.master_data import MasterData, with_scale
from reelrank.warehouse.master.schemas import EVENTS, SCHEMAS, conform
from reelrank.warehouse.master.user_data import are_erased_events, are_erased_rejects, as_merged

_BUFFERED_BYTES = 64 << 20
_WRITER_THREADS = 4
_ALWAYS_SPILLED = {*IDENTITY, "source"}
_INCOMING_EVENTS = EVENTS.append(pa.field(IS_MINUTE, pa.bool_()))


class _WrittenPiece(NamedTuple):
    name: str
    accepted: Counter[str]
    duplicates: Counter[str]
    time_range_ms: tuple[int, int]


class LoadWriter:
    """Collects rows, each table in (part of) its schema in `schemas`. Nothing is visible before `commit`."""

    def __init__(self, draft: Draft, origin: Origin, scratch: Path) -> None:
        self.manifest, self.segment = draft.manifest, draft.segment
        self.started_ms = now_ms()
        self._draft, self._master = draft, draft.master
        self._origin = origin
        self._erased = draft.master.erased.read()
        self._merges = [] if origin in ("log", "merge") else draft.master.merges.done()
        self._number = self.manifest.last_load + 1
        self._sources: list[SourceFile] = []
        self._tallies: defaultdict[str, Tally] = defaultdict(Tally)
        self._files: defaultdict[str, list[str]] = defaultdict(list)
        self._buffers: defaultdict[str, list[pa.Table]] = defaultdict(list)
        self._spill = BucketSpill(scratch, self.manifest.buckets)

    def begin_source(self, name: str, digest: str, content: str = "") -> None:
        """The rows added from now on come from this file, and give their line as `position`."""
        self._sources.append(SourceFile(name, digest, {}, content=content))

    def add_events(self, events: pa.Table) -> None:
        """Valid events. One with a null `time_ms` gets the time of ingestion, later rows later."""
        events = as_merged(events, self._merges, self._erased)
        if len(events) and self._erased:
            is_erased = self._are_erased(events)
            for subject, count in _by_subject(events.filter(is_erased)).items():
                self._count_rejected(subject, Reason.ERASED_USER, count)
            events = events.filter(pc.invert(is_erased))
        if len(events):
            self._count_read(_by_subject(events))
            names = _ALWAYS_SPILLED | {*events.column_names}
            spilled = pa.schema(field for field in _INCOMING_EVENTS if field.name in names)
            self._spill.add(conform(events, spilled, source=len(self._sources) - 1))

    def add_catalogue(self, subject: str, rows: pa.Table, *, duplicates: int = 0) -> None:
        """`duplicates` counts the repeated rows that the reader left out."""
        self._count(subject, Tally(len(rows), duplicates))
        self._buffer("catalogue", rows)

    def add_edits(self, rows: pa.Table, count: int) -> None:
        """Each of the `count` edits has a row for every field."""
        self._count("edits", Tally(count))
        self._buffer("movie_edits", rows)

    def add_users_rows(self, subject: str, rows: pa.Table, *, duplicates: int = 0) -> None:
        """Of bans, tags, or profiles, which a file has as users."""
        rows = as_merged(rows, self._merges if subject == "tags" else (), self._erased)
        kept = rows.filter(pc.invert(self._are_erased(rows))) if self._erased else rows
        erased = {Reason.ERASED_USER.value: len(rows) - len(kept)} if len(kept) < len(rows) else {}
        self._count(subject, Tally(len(kept), duplicates, erased))
        dated = kept.drop_columns("time_ms").append_column("time_ms", kept["time_ms"].fill_null(self.started_ms))
        self._buffer("user_profiles" if subject == "users" else f"user_{subject}", dated)

    def add_rejects(self, rows: pa.Table) -> None:
        for group in rows.group_by(["subject", "reason"]).aggregate([([], "count_all")]).to_pylist():
            self._count_rejected(group["subject"], group["reason"], group["count_all"])
        if self._erased:
            rows = rows.filter(pc.invert(are_erased_rejects(rows, self._erased)))
        self._buffer("quarantine", rows)

    def count_skipped_lines(self, count: int) -> None:
        self._sources[-1] = replace(self._sources[-1], skipped_lines=count)

    def catalogue_so_far(self) -> Load:
        """This load, as far as needed to read the catalogue rows that have been added."""
        if "catalogue" in self._buffers:
            self._flush("catalogue")
        return self._as_load(None, None)

    def write(self, archived: Position | None = None, *, undated_ms: int | None = None) -> Load:
        """Write the files and count duplicates. Without a `commit` they last as long as the `open_load` block."""
        write_bucket = partial(self._write_bucket, self.started_ms if undated_ms is None else undated_ms)
        for table in list(self._buffers):
            self._flush(table)
        with ThreadPoolExecutor(min(_WRITER_THREADS, pa.cpu_count())) as pool:
            pieces = list(chain.from_iterable(pool.map(write_bucket, self._spill.filled_buckets())))
        for piece in pieces:
            self._files["events"].append(piece.name)
            for subject in piece.accepted | piece.duplicates:
                self._tallies[subject] += Tally(piece.accepted[subject], piece.duplicates[subject])
        times = [time_ms for piece in pieces for time_ms in piece.time_range_ms]
        return self._as_load(archived, (min(times), max(times)) if times else None)

    def commit(self, load: Load, scale: Scale | None, archived: Position | None = None) -> None:
        """`scale` is that of the load's ratings, if it has any. `archived` is how far it has read the log."""

        def with_load(manifest: Manifest) -> Manifest:
            scaled = with_scale(manifest, scale) if scale else manifest
            return replace(scaled, buckets=self.manifest.buckets).with_load(load, archived)

        self._draft.commit(with_load)

    def _as_load(self, archived: Position | None, time_range_ms: tuple[int, int] | None) -> Load:
        content = repr(archived) if archived else " ".join(sorted(source.digest for source in self._sources))
        return Load(
            id=hashlib.sha256(content.encode()).hexdigest()[:12],
            number=self._number,
            origin=self._origin,
            loaded_ms=self.started_ms,
            segment=self.segment,
            files=dict(self._files),
            sources=self._sources,
            tallies=dict(self._tallies),
            time_range_ms=time_range_ms,
        )

    def _count_rejected(self, subject: str, reason: str, count: int) -> None:
        self._count(subject, Tally(rejected_by_reason={str(reason): count}))

    def _count(self, subject: str, tally: Tally) -> None:
        self._count_read({subject: tally.read})
        self._tallies[subject] += tally

    def _are_erased(self, rows: pa.Table) -> pa.ChunkedArray:
        """A file's times may lie up to a day ahead, which a live event's never do."""
        return are_erased_events(rows, self._erased, 0 if self._origin in ("log", "merge") else DAY_MS)

    def _count_read(self, rows_by_subject: dict[str, int]) -> None:
        if self._sources:
            read = self._sources[-1].rows
            read.update(Counter(read) + Counter(rows_by_subject))

    def _buffer(self, table: str, rows: pa.Table) -> None:
        if len(rows):
            buffer = self._buffers[table]
            buffer.append(conform(rows, SCHEMAS[table], load=self._number, source=len(self._sources) - 1))
            if sum(part.nbytes for part in buffer) > _BUFFERED_BYTES:
                self._flush(table)

    def _flush(self, table: str) -> None:
        name = f"part-{len(self._files[table])}.orc"
        self._master.storage.write(table, self.segment, name, pa.concat_tables(self._buffers.pop(table)))
        self._files[table].append(name)

    def _write_bucket(self, undated_ms: int, bucket: int) -> list[_WrittenPiece]:
        written = []
        for number, unsorted in enumerate(self._spill.pieces(bucket)):
            events, duplicates = sort_events(self._with_minutes_joined(unsorted, bucket), undated_ms)
            name = bucket_file_name(bucket, number)
            span = pc.min_max(events["time_ms"]).as_py()
            time_range_ms = span["min"], span["max"]
            is_known, received_ms = self._in_earlier_loads(events, bucket, time_range_ms)
            stored = conform(events, EVENTS, load=self._number)
            stored = stored.set_column(EVENTS.get_field_index("received_ms"), "received_ms", received_ms)
            self._master.storage.write("events", self.segment, name, stored)
            # These count as duplicates but are stored too, so that no load depends on another.
            known = _by_subject(events.filter(is_known))
            written.append(
                _WrittenPiece(name, _by_subject(events) - known, _by_subject(duplicates) + known, time_range_ms)
            )
        return written

    def _with_minutes_joined(self, events: pa.Table, bucket: int) -> pa.Table:
        if IS_MINUTE not in events.column_names:
            return events
        if pc.any(events[IS_MINUTE]).as_py():
            span = pc.min_max(events["time_ms"].filter(events[IS_MINUTE])).as_py()
            near = span["min"] - LONGEST_PAUSE_MS, span["max"] + LONGEST_PAUSE_MS
            is_near_watch = (pc.field("type") == TYPE_CODES[EventType.WATCH]) & (pc.field("time_ms") >= near[0])
            stored = [part.filter(is_near_watch).select(WATCH_COLUMNS) for part in self._earlier_events(bucket, near)]
            events = join_minutes(events, stored)
        return events.drop_columns(IS_MINUTE)

    def _in_earlier_loads(self, events: pa.Table, bucket: int, span_ms: tuple[int, int]) -> tuple[pa.Array, pa.Array]:
        """Whether each is in one, and when it was received. A file's row that comes again keeps its first receipt."""
        is_known, received_ms = np.zeros(len(events), bool), receipt_times(events, self.started_ms)
        for earlier in self._earlier_events(bucket, span_ms):
            at_same_times = earlier.filter(pc.is_in(earlier["time_ms"], events["time_ms"].combine_chunks()))
            rows, earlier_ms = (column.to_numpy() for column in repeated_rows(events, at_same_times).columns)
            is_known[rows] = True
            if self._origin != "log":
                np.minimum.at(received_ms, rows, earlier_ms)
        return pa.array(is_known), pa.array(received_ms)

    def _earlier_events(self, bucket: int, time_range_ms: tuple[int, int]) -> Iterator[pa.Table]:
        """From each load that reaches into the range."""
        for load in self.manifest.loads:
            span = load.time_range_ms
            if span and span[0] <= time_range_ms[1] and time_range_ms[0] <= span[1]:
                for name in (name for name in load.files["events"] if bucket_of_file(name) == bucket):
                    yield self._master.storage.read("events", load.segment, name, [*IDENTITY, "received_ms"])


@contextmanager
def open_load(master: MasterData, origin: Origin) -> Iterator[LoadWriter]:
    """One load is written at a time."""
    earlier = list(master.home.scratch.glob("load/*"))  # listed first, so this draft ends any that owns one
    with open_draft(master) as draft:
        for folder in earlier:
            shutil.rmtree(folder, ignore_errors=True)
        scratch = master.home.scratch / "load" / draft.segment
        scratch.mkdir(parents=True)
        try:
            yield LoadWriter(draft, origin, scratch)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _by_subject(events: pa.Table) -> Counter[str]:
    ratings, watches, *lists = np.bincount(events["type"].to_numpy() // 2, minlength=len(SECTIONS)).tolist()
    return +Counter(ratings=ratings, watches=watches, lists=sum(lists))
