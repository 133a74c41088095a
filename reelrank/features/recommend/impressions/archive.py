"""The archive of impressions: a table of master data with a manifest of its own, so that no batch depends on it."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from reelrank.batch.archive import first_unarchived, has_unarchived
from reelrank.db.documents import Document
from reelrank.domain.errors import InvalidEvent, Reason
from reelrank.domain.tally import Tally
from reelrank.domain.times import DAY_MS, as_date, now_ms
from reelrank.domain.wording import counted
from reelrank.eventlog.base import EventLog, Offsets, Record
from reelrank.features.recommend.impressions.log import Impression, decode_impression
from reelrank.warehouse.master.compaction import SMALL_ROWS, compact, delete_discarded
from reelrank.warehouse.master.draft import Draft, delete_unused, open_draft
from reelrank.warehouse.master.manifest import Load, Manifest
from reelrank.warehouse.master.master_data import MasterData
from reelrank.warehouse.master.storage import file_path
from reelrank.warehouse.master.user_data import are_erased_events, erase_rows, rows_of_user

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

logger = logging.getLogger(__name__)

_TABLE = "served"
_GRACE_SECONDS = 300
_SCHEMA = pa.schema(
    [
        ("user_id", pa.string()),
        ("time_ms", pa.int64()),
        ("model", pa.string()),
        ("movie_ids", pa.list_(pa.string())),
        ("experiment", pa.string()),
        ("arm", pa.string()),
        ("fallback", pa.bool_()),
        ("failed", pa.bool_()),
        ("latency_ms", pa.float64()),
    ]
)


class ImpressionArchive:
    """Read it under master data's reader lock, and delete from it under the rewrite lock."""

    def __init__(self, master: MasterData) -> None:
        self._master, self._storage = master.own_table(_TABLE), master.storage
        self.manifest = self._master.manifest
        if not self.manifest().last_load:
            _adopt_days(self._master)

    def update(self, logs: Sequence[EventLog], *, accept_loss: bool = False) -> None:
        """Copy what is new in each log, exactly once. Raises `EventsLost`."""
        for log in logs:
            if has_unarchived(self.manifest(), log.extent()):
                with open_draft(self._master) as draft:
                    _add_load(draft, log, accept_loss)
                compact(self._master, self.manifest().last_load)
                delete_discarded(self._master, _GRACE_SECONDS)

    def days(self) -> dict[date, int]:
        """The number of impressions for each UTC day that has any, oldest first."""
        counts = Counter[int]()
        with self._master.reader_lock():
            for rows in self._storage.read_loads(_TABLE, self.manifest().loads, ["time_ms"]):
                found = pc.value_counts(pc.divide(rows["time_ms"], DAY_MS)).to_pylist()
                counts.update({each["values"]: each["counts"] for each in found})
        return {as_date(day): counts[day] for day in sorted(counts)}

    def read(self, spark: "SparkSession", first: date = date.min, last: date = date.max) -> "DataFrame":
        """The days from `first` through `last`, with the columns of `_SCHEMA`."""
        from pyspark.sql.pandas.types import from_arrow_schema  # only a job has a session to pass

        schema, start_ms, end_ms = from_arrow_schema(_SCHEMA), start_of(first), start_of(last) + DAY_MS
        paths = [
            f"{self._storage.uri}/{file_path(_TABLE, load.segment, name)}"
            for load in self.manifest().loads
            if (span := load.time_range_ms) and span[0] < end_ms and start_ms <= span[1]
            for name in load.files[_TABLE]
        ]
        if not paths:
            return spark.createDataFrame(spark.sparkContext.emptyRDD(), schema)
        # Spark would take a bracket in the home's name for a pattern.
        impressions = spark.read.schema(schema).option("__globPaths__", "false").orc(paths)
        return impressions.where(impressions["time_ms"].between(start_ms, end_ms - 1))

    def of_user(self, user_id: str) -> list[dict[str, Any]]:
        """Oldest first."""
        with self._master.reader_lock():
            return sorted(rows_of_user(self._master, _TABLE, user_id), key=lambda row: row["time_ms"])

    def for_backup(self) -> Iterator[Document[Manifest] | Path]:
        """The manifest, and the files that are in the home. They do not change until the last has been taken."""
        with self._master.load_lock():
            yield self._master.manifest_document
            yield self._master.home.master / _TABLE

    def erase(self, user_id: str) -> int:
        """Returns the number of impressions erased."""
        with open_draft(self._master) as draft:
            delete_unused(self._master, draft.manifest.discarded)  # they hold copies
            return erase_rows(draft, _TABLE, user_id)

    def delete_before(self, first_kept: date) -> int:
        """Returns the number of impressions deleted."""
        kept_ms, deleted, emptied = start_of(first_kept), 0, set()
        with open_draft(self._master) as draft:
            for load in draft.manifest.loads:
                if (span := load.time_range_ms) is None or span[0] >= kept_ms:
                    continue
                for name in load.files[_TABLE]:
                    rows = self._storage.read(_TABLE, load.segment, name)
                    deleted += len(rows) - len(kept := rows.filter(pc.field("time_ms") >= kept_ms))
                    if span[1] < kept_ms:
                        emptied.add(load.segment)
                    elif len(kept) < len(rows):
                        draft.replace_file(_TABLE, load, name, kept)
            draft.commit(lambda now: now.with_loads([load for load in now.loads if load.segment not in emptied]))
        delete_unused(self._master, self.manifest().discarded)
        return deleted


def start_of(day: date) -> int:
    return (day - as_date(0)).days * DAY_MS


def _add_load(draft: Draft, log: EventLog, accept_loss: bool) -> None:
    extent, erased, faults = log.extent(), draft.master.erased.read(), Counter[str]()
    names: list[str] = []
    accepted, times_ms = 0, []
    start = first_unarchived(draft.manifest, extent, accept_loss, "served list")
    for rows in _in_files(_decoded(records, faults) for records in log.read(start, extent.end)):
        kept = rows.filter(pc.invert(are_erased_events(rows, erased, 0))) if erased else rows
        faults += Counter({Reason.ERASED_USER.value: len(rows) - len(kept)})
        if len(kept):
            names.append(name := f"part-{len(names)}.orc")
            draft.master.storage.write(_TABLE, draft.segment, name, kept)
            accepted += len(kept)
            times_ms += pc.min_max(kept["time_ms"]).as_py().values()
    if faults:
        logger.warning("Skipped %s: unreadable, or of erased users.", counted(faults.total(), "served list"))
    span = (min(times_ms), max(times_ms)) if times_ms else None
    load = _load(draft.manifest.last_load + 1, draft.segment, names, Tally(accepted, 0, dict(faults)), span)
    draft.commit(lambda manifest: manifest.with_load(load, extent.end_position))


def _decoded(records: list[Record], faults: Counter[str]) -> pa.Table:
    impressions: list[Impression] = []
    for record in records:
        try:
            impressions.append(decode_impression(record.payload))
        except InvalidEvent as fault:
            faults[fault.reason.value] += 1
    return pa.table({name: [getattr(one, name) for one in impressions] for name in _SCHEMA.names}, _SCHEMA)


def _in_files(chunks: Iterator[pa.Table]) -> Iterator[pa.Table]:
    waiting = _SCHEMA.empty_table()
    for chunk in chunks:
        if len(waiting := pa.concat_tables([waiting, chunk])) >= SMALL_ROWS:
            yield waiting
            waiting = _SCHEMA.empty_table()
    yield waiting


def _load(number: int, segment: str, names: list[str], tally: Tally, span_ms: tuple[int, int] | None) -> Load:
    return Load(segment, number, "log", now_ms(), segment, {_TABLE: names}, [], {"served_lists": tally}, span_ms)


class _Days(msgspec.Struct):
    """What formats 1 and 2 had in place of a manifest. Each day's files lay in a segment of their own."""

    archived: dict[str, Offsets] = {}
    days: dict[str, dict[str, int]] = {}  # the rows in each file


def _adopt_days(master: MasterData) -> None:
    """Each day becomes a load where it lies. This is no migration, because an old backup can bring them too."""
    if not (old := Document(master.database, _TABLE, _Days, _Days()).read()).archived:
        return
    loads, unlisted = [], master.storage.paths(_TABLE)
    for number, (day, files) in enumerate(old.days.items(), 1):
        start_ms = start_of(date.fromisoformat(day))
        loads.append(_load(number, day, list(files), Tally(sum(files.values())), (start_ms, start_ms + DAY_MS - 1)))
        unlisted -= {file_path(_TABLE, day, name) for name in files}
    adopted = {"loads": loads, "last_load": len(loads) + 1, "archived": old.archived, "unlisted": sorted(unlisted)}
    master.update(lambda manifest: manifest if manifest.last_load else replace(manifest, **adopted))
