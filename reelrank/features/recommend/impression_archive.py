"""The archive of impressions: served/segment=DAY/NAME.orc by UTC day, and the index that says which files count."""

import logging
import secrets
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import date
from typing import TYPE_CHECKING, Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import fs

from reelrank.domain.errors import InvalidEvent, ReelrankError
from reelrank.domain.times import DAY_MS, format_timestamp, now_ms
from reelrank.eventlog.base import EventLog, Offsets, Position, Record, distance, furthest
from reelrank.eventlog.connect import embedded_served_log, open_served_log
from reelrank.features.recommend.impressions import Impression, decode_impression
from reelrank.settings import EMBEDDED, Settings
from reelrank.system.files import write_atomically
from reelrank.system.home import Home
from reelrank.warehouse.storage import Storage

logger = logging.getLogger(__name__)


SERVED = pa.schema(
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

_TABLE = "served"
_GRACE_MS = 6 * 3_600_000  # a job may still be reading a file that was merged into another
if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


FULL_FILE_ROWS = 200_000
MAX_SMALL_FILES = 8  # in a day, beside the full ones

_SPARK_SCHEMA = (
    "user_id STRING, time_ms BIGINT, model STRING, movie_ids ARRAY<STRING>, experiment STRING, arm STRING, "
    "fallback BOOLEAN, failed BOOLEAN, latency_ms DOUBLE"
)


class ServedIndex(msgspec.Struct):
    archived: dict[str, Offsets] = {}  # by the id of the log
    days: dict[str, dict[str, int]] = {}  # by UTC day, the rows in each file
    retired: dict[str, int] = {}  # when each file was replaced
    malformed: int = 0  # records that could not be read


class ServedFiles(Storage):
    """Change them only under `home.lock("served")`. One write of the index commits a change."""

    def __init__(self, settings: Settings) -> None:
        self.home = Home(settings.home)
        super().__init__(settings.warehouse or str(self.home.master))
        self._index_path = self.home.master / "served.json"

    def index(self) -> ServedIndex:
        try:
            return msgspec.json.decode(self._index_path.read_bytes(), type=ServedIndex)
        except FileNotFoundError:
            return ServedIndex()
        except msgspec.DecodeError as error:
            raise ReelrankError(f"{self._index_path} is damaged ({error}). Restore it from a backup.") from None

    def file_uri(self, day: str, name: str) -> str:
        return f"{self.uri}/{_TABLE}/segment={day}/{name}"

    def rows(self, day: str, name: str, columns: list[str] | None = None) -> pa.Table:
        return self.read(_TABLE, day, name, columns)

    def add(self, index: ServedIndex, day: str, rows: pa.Table) -> None:
        name = f"part-{secrets.token_hex(8)}.orc"
        self.write(_TABLE, day, name, rows)
        index.days.setdefault(day, {})[name] = len(rows)

    def commit(self, index: ServedIndex) -> None:
        """Then deletes every file that `index` does not name, which takes in those of a job that was killed."""
        index.days = {day: files for day, files in sorted(index.days.items()) if files}
        index.retired = {name: since for name, since in index.retired.items() if since > now_ms() - _GRACE_MS}
        write_atomically(self._index_path, msgspec.json.encode(index))
        kept = {name for files in index.days.values() for name in files} | index.retired.keys()
        everything = fs.FileSelector(f"{self._root}/{_TABLE}", allow_not_found=True, recursive=True)
        for entry in self._files.get_file_info(everything):
            with suppress(FileNotFoundError):
                if entry.is_file and entry.base_name not in kept:
                    self._files.delete_file(entry.path)
                elif not entry.is_file and entry.base_name.partition("=")[2] not in index.days:
                    self._files.delete_dir(entry.path)


def archive_served(settings: Settings) -> Position:
    """Copy what is new in the impression log, exactly once. Returns how far the archive now holds that log."""
    files = ServedFiles(settings)
    with files.home.lock("served"):
        with closing(embedded_served_log(files.home)) as earlier:
            if settings.log != EMBEDDED and earlier.path.exists():
                _archive(files, earlier)
        with closing(open_served_log(settings)) as log:
            return _archive(files, log)


def archived_offsets(settings: Settings) -> dict[str, Offsets]:
    """By the id of the log. It may be trimmed below these."""
    return ServedFiles(settings).index().archived


def served_days(settings: Settings) -> dict[date, int]:
    """The number of lists archived for each day that has any, oldest first."""
    return {date.fromisoformat(day): sum(files.values()) for day, files in ServedFiles(settings).index().days.items()}


def read_served(
    spark: "SparkSession", settings: Settings, first: date = date.min, last: date = date.max
) -> "DataFrame":
    """The lists of the days from `first` through `last`, with the fields of `Impression` as columns."""
    files = ServedFiles(settings)
    days = {day: names for day, names in files.index().days.items() if first <= date.fromisoformat(day) <= last}
    if paths := [files.file_uri(day, name) for day, names in days.items() for name in names]:
        # Spark would take a bracket in the home's name for a pattern.
        return spark.read.schema(_SPARK_SCHEMA).option("__globPaths__", "false").orc(paths)
    return spark.createDataFrame(spark.sparkContext.emptyRDD(), _SPARK_SCHEMA)


def delete_served_before(settings: Settings, first_kept: date) -> int:
    """Returns the number of lists deleted."""
    files = ServedFiles(settings)
    with files.home.lock("served"):
        index = files.index()
        old = [index.days.pop(day) for day in list(index.days) if date.fromisoformat(day) < first_kept]
        files.commit(index)
    return sum(sum(day.values()) for day in old)


def export_served(settings: Settings, user_id: str) -> list[dict[str, Any]]:
    """A user's archived lists, oldest first. Call `archive_served` before it."""
    files = ServedFiles(settings)
    with files.home.lock("served"):
        found = [
            row
            for day, name in _files_with(files, files.index(), user_id)
            for row in files.rows(day, name).filter(pc.field("user_id") == user_id).to_pylist()
        ]
    return sorted(found, key=lambda row: row["time_ms"])


def erase_served(settings: Settings, user_id: str) -> int:
    """Returns the number of lists erased. Call `archive_served` before it; the log itself is left as it is."""
    files = ServedFiles(settings)
    erased = 0
    with files.home.lock("served"):
        index = files.index()
        for day, name in list(_files_with(files, index, user_id)):
            others = files.rows(day, name).filter(pc.field("user_id") != user_id)
            erased += index.days[day].pop(name) - len(others)
            if len(others):
                files.add(index, day, others)
        if erased:
            index.retired.clear()  # they hold copies
        files.commit(index)
    return erased


def _files_with(files: ServedFiles, index: ServedIndex, user_id: str) -> Iterator[tuple[str, str]]:
    for day, names in index.days.items():
        for name in names:
            if pc.any(pc.equal(files.rows(day, name, ["user_id"])["user_id"], user_id)).as_py():
                yield day, name


def _archive(files: ServedFiles, log: EventLog) -> Position:
    index, extent = files.index(), log.extent()
    archived = index.archived.get(extent.log_id, {})
    if distance(archived, extent.end) or distance(extent.end, archived):
        if lost := distance(archived, extent.start):
            logger.warning("The log dropped up to %s served lists before they were archived.", f"{lost:,}")
        # A partition that is shorter than it was is using its offsets a second time.
        still_valid = {number: offset for number, offset in archived.items() if offset <= extent.end.get(number, 0)}
        committed, malformed = {name for names in index.days.values() for name in names}, index.malformed
        for records in log.read(furthest(still_valid, extent.start), extent.end):
            for day, lists in _by_day(records, index).items():
                columns = {name: [getattr(served, name) for served in lists] for name in SERVED.names}
                files.add(index, day, pa.table(columns, SERVED))
                _merge_small_files(files, index, day, committed)
        if index.malformed > malformed:
            logger.warning("Skipped %s served lists that could not be read.", f"{index.malformed - malformed:,}")
        index.archived[extent.log_id] = extent.end
        files.commit(index)
    return Position(extent.log_id, extent.end)


def _by_day(records: list[Record], index: ServedIndex) -> dict[str, list[Impression]]:
    days = defaultdict(list)
    for record in records:
        try:
            served = decode_impression(record.payload)
        except InvalidEvent:
            index.malformed += 1
        else:
            days[served.time_ms // DAY_MS].append(served)
    return {format_timestamp(day * DAY_MS)[:10]: lists for day, lists in days.items()}


def _merge_small_files(files: ServedFiles, index: ServedIndex, day: str, committed: set[str]) -> None:
    small = {name: rows for name, rows in index.days[day].items() if rows < FULL_FILE_ROWS}
    if len(small) > MAX_SMALL_FILES or (len(small) > 1 and sum(small.values()) >= FULL_FILE_ROWS):
        files.add(index, day, pa.concat_tables(files.rows(day, name) for name in small))
        for name in small:
            del index.days[day][name]
        index.retired |= dict.fromkeys(small.keys() & committed, now_ms())
