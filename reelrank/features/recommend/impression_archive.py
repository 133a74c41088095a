"""The archive of impressions: served/segment=DAY/NAME.orc by UTC day, and the index that says which files count."""

import logging
import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from reelrank.db.documents import Document
from reelrank.domain.errors import InvalidEvent, Superseded
from reelrank.domain.times import DAY_MS, format_timestamp, now_ms
from reelrank.eventlog.base import EventLog, Offsets, Record, distance, furthest
from reelrank.features.recommend.impressions import Impression, decode_impression
from reelrank.warehouse.master import MasterData

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

logger = logging.getLogger(__name__)

FULL_FILE_ROWS = 200_000
MAX_SMALL_FILES = 8  # in a day, beside the full ones

_TABLE = "served"
_GRACE_MS = 6 * 3_600_000  # a job may still be reading a file that was merged into another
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


class ArchiveIndex(msgspec.Struct):
    archived: dict[str, Offsets] = {}  # by the id of the log
    days: dict[str, dict[str, int]] = {}  # by UTC day, the rows in each file
    retired: dict[str, int] = {}  # when each file was replaced
    malformed: int = 0  # records that could not be read


class ImpressionArchive:
    """One write of the index commits a change. Its lock only keeps two jobs from making the same one."""

    def __init__(self, master: MasterData) -> None:
        self._master, self._storage = master, master.storage
        self._lock = partial(master.database.lock, _TABLE)
        self._index = Document(master.database, _TABLE, ArchiveIndex, ArchiveIndex())

    def index(self) -> ArchiveIndex:
        return self._index.read()

    def update(self, logs: Sequence[EventLog]) -> None:
        """Copy what is new in each log, exactly once."""
        for log in logs:
            extent = log.extent()
            archived = self.index().archived.get(extent.log_id, {})
            if distance(archived, extent.end) or distance(extent.end, archived):
                with self._changing() as index:
                    self._take_in(index, log)

    def days(self) -> dict[date, int]:
        """The number of impressions for each day that has any, oldest first."""
        return {date.fromisoformat(day): sum(files.values()) for day, files in self.index().days.items()}

    def read(self, spark: "SparkSession", first: date = date.min, last: date = date.max) -> "DataFrame":
        """The days from `first` through `last`, with the fields of `Impression` as columns."""
        from pyspark.sql.pandas.types import from_arrow_schema  # only a job has a session to pass

        schema = from_arrow_schema(_SCHEMA)
        days = {day: names for day, names in self.index().days.items() if first <= date.fromisoformat(day) <= last}
        if paths := [f"{self._storage.uri}/{_TABLE}/segment={day}/{name}" for day in days for name in days[day]]:
            # Spark would take a bracket in the home's name for a pattern.
            return spark.read.schema(schema).option("__globPaths__", "false").orc(paths)
        return spark.createDataFrame(spark.sparkContext.emptyRDD(), schema)

    def for_backup(self) -> Iterator[Document[ArchiveIndex] | Path]:
        """The index, and the files that are in the home. They do not change until the last has been taken."""
        with self._lock():
            yield self._index
            yield self._master.home.master / _TABLE

    def delete_before(self, first_kept: date) -> int:
        """Returns the number of impressions deleted."""
        with self._changing() as index:
            old = [index.days.pop(day) for day in list(index.days) if date.fromisoformat(day) < first_kept]
        return sum(sum(day.values()) for day in old)

    def of_user(self, user_id: str) -> list[dict[str, Any]]:
        """Oldest first."""
        with self._lock():
            found = [
                row
                for day, name in self._files_with(self.index(), user_id)
                for row in self._storage.read(_TABLE, day, name).filter(pc.field("user_id") == user_id).to_pylist()
            ]
        return sorted(found, key=lambda row: row["time_ms"])

    def erase(self, user_id: str) -> int:
        """Returns the number of impressions erased."""
        erased = 0
        with self._changing() as index:
            for day, name in list(self._files_with(index, user_id)):
                others = self._storage.read(_TABLE, day, name).filter(pc.field("user_id") != user_id)
                erased += index.days[day].pop(name) - len(others)
                if len(others):
                    self._add(index, day, others)
            if erased:
                index.retired.clear()  # they hold copies
        return erased

    def _files_with(self, index: ArchiveIndex, user_id: str) -> Iterator[tuple[str, str]]:
        for day, names in index.days.items():
            for name in names:
                if pc.any(pc.equal(self._storage.read(_TABLE, day, name, ["user_id"])["user_id"], user_id)).as_py():
                    yield day, name

    def _take_in(self, index: ArchiveIndex, log: EventLog) -> None:
        extent = log.extent()
        archived = index.archived.get(extent.log_id, {})
        if lost := distance(archived, extent.start):
            logger.warning("The log dropped up to %s served lists before they were archived.", f"{lost:,}")
        # A partition that is shorter than it was is using its offsets a second time.
        still_valid = {part: offset for part, offset in archived.items() if offset <= extent.end.get(part, 0)}
        committed, malformed = {name for names in index.days.values() for name in names}, index.malformed
        for records in log.read(furthest(still_valid, extent.start), extent.end):
            for day, impressions in _by_day(records, index).items():
                columns = {name: [getattr(one, name) for one in impressions] for name in _SCHEMA.names}
                self._add(index, day, pa.table(columns, _SCHEMA))
                self._merge_small_files(index, day, committed)
        if index.malformed > malformed:
            logger.warning("Skipped %s served lists that could not be read.", f"{index.malformed - malformed:,}")
        index.archived[extent.log_id] = extent.end

    def _merge_small_files(self, index: ArchiveIndex, day: str, committed: set[str]) -> None:
        small = {name: rows for name, rows in index.days[day].items() if rows < FULL_FILE_ROWS}
        if len(small) > MAX_SMALL_FILES or (len(small) > 1 and sum(small.values()) >= FULL_FILE_ROWS):
            self._add(index, day, pa.concat_tables(self._storage.read(_TABLE, day, name) for name in small))
            for name in small:
                del index.days[day][name]
            index.retired |= dict.fromkeys(small.keys() & committed, now_ms())

    def _add(self, index: ArchiveIndex, day: str, rows: pa.Table) -> None:
        name = f"part-{secrets.token_hex(8)}.orc"
        self._storage.write(_TABLE, day, name, rows)
        index.days.setdefault(day, {})[name] = len(rows)

    @contextmanager
    def _changing(self) -> Iterator[ArchiveIndex]:
        with self._lock():
            index, version = deepcopy(self._index.read_versioned())
            yield index
            self._commit(index, version)

    def _commit(self, index: ArchiveIndex, version: str) -> None:
        """Then deletes every file that `index` does not name, including those of a job that was killed.

        They are listed first: whoever wrote one of those read an index that this commit makes too old to commit on.
        """
        index.days = {day: files for day, files in sorted(index.days.items()) if files}
        index.retired = {name: since for name, since in index.retired.items() if since > now_ms() - _GRACE_MS}
        present = self._storage.paths(_TABLE)
        if not self._index.replace(version, index):
            raise Superseded("the served lists")
        kept = {name for files in index.days.values() for name in files} | index.retired.keys()
        for path in present:
            if path.rpartition("/")[2] not in kept:
                self._storage.delete_file(path)


def _by_day(records: list[Record], index: ArchiveIndex) -> dict[str, list[Impression]]:
    days = defaultdict(list)
    for record in records:
        try:
            impression = decode_impression(record.payload)
        except InvalidEvent:
            index.malformed += 1
        else:
            days[impression.time_ms // DAY_MS].append(impression)
    return {format_timestamp(day * DAY_MS)[:10]: impressions for day, impressions in days.items()}
