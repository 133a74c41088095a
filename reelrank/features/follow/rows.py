"""The rows that a record sets or deletes, with their cells as the text that the checks for files take."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import pyarrow as pa

from reelrank.data_prep.formats.times import with_one_time
from reelrank.data_prep.options import DateOrder
from reelrank.data_prep.parse.dates import are_ambiguous
from reelrank.data_prep.parse.headers import TIME_FIELDS
from reelrank.data_prep.parse.rows import ID_FIELDS, sound_rows, with_fault
from reelrank.domain.errors import InvalidEvent, Reason
from reelrank.features.follow.columns import Reading, Recogniser, flattened
from reelrank.features.follow.connect_types import UNREADABLE, decimal, time_by_size
from reelrank.features.follow.envelope import Change, Row

_TIME_FIELDS = frozenset({*TIME_FIELDS, "release_date"})
_AMBIGUOUS = "its date could have the day or the month first: give --date-order dmy or --date-order mdy"
_STAND_INS = "", "0", "0.0"  # what Debezium puts in a NOT NULL column that PostgreSQL did not send


class Entry(msgspec.Struct, gc=False):
    change: Change
    reading: Reading
    row: Row
    is_deletion: bool
    is_restored: bool = False  # whether it takes back any earlier deletion

    def cell(self, field: str, column: str) -> str:
        value, types = self.row.get(column), self.change.types
        if value is None:
            return ""
        if types and column in types:
            with suppress(*UNREADABLE):
                return types[column](value)
        if isinstance(value, str):
            return value
        if type(value) is int and field not in _TIME_FIELDS:
            return str(value)
        return self._as_text(field, value)

    def cells(self) -> dict[str, str]:
        return {field: self.cell(field, column) for field, column in self.reading.columns}

    def _as_text(self, field: str, value: Any) -> str:
        with suppress(*UNREADABLE):
            if isinstance(value, dict):  # a NUMERIC without a precision
                return decimal(value["scale"], value["value"])
            if type(value) is int and (self.change.kind != "own" or value >= 10**14):
                return time_by_size(value)
        if field in ID_FIELDS and isinstance(value, bool | list | dict):
            return ""
        return msgspec.json.encode(value).decode()


def entries_of(change: Change, recogniser: Recogniser) -> Iterator[Entry]:
    """Two, if an update moves a row to another user or movie."""
    is_own = change.kind == "own"
    row = flattened(change.row) if is_own else change.row
    try:
        reading = recogniser.reading(row, is_own=is_own)
    except InvalidEvent:
        if change.kind == "delete" and row.keys() == change.key_columns():
            raise _unnamed(recogniser.topic) from None
        raise
    before = change.before if change.kind == "update" else None
    if has_moved := bool(before and any(before.get(name) != row[name] for name in reading.id_columns())):
        yield Entry(change, reading, before or {}, is_deletion=True)
    is_cleared = not is_own and (column := dict(reading.columns).get("rating")) is not None and row[column] is None
    has_rule = bool(recogniser.deletions.tests)
    is_deletion = change.kind == "delete" or is_cleared or (has_rule and recogniser.deletions.matches(row))
    yield Entry(change, reading, row, is_deletion, change.kind == "insert" or has_moved or has_rule)


def check_named(entry: Entry, topic: str) -> None:
    """By default PostgreSQL sends only the key of a deleted row. Raises `InvalidEvent` if that is not enough."""
    if entry.change.kind == "delete":
        ids = {name: entry.cell("", name) for name in entry.reading.id_columns()}
        if any(text in _STAND_INS for text in ids.values()):
            others = [ids[name] for name in ids.keys() - entry.change.key_columns()]
            if others and all(text in _STAND_INS for text in others):
                raise _unnamed(topic)


def _unnamed(topic: str) -> InvalidEvent:
    remedy = f"run ALTER TABLE {topic.rpartition('.')[2]} REPLICA IDENTITY FULL in PostgreSQL"
    return InvalidEvent(Reason.BAD_USER_ID, "the deletion", f"does not name its user and movie: {remedy}")


def as_table(entries: Sequence[Entry], columns: Iterable[tuple[str, str]], order: DateOrder | None) -> pa.Table:
    """A row's position is its place among them.

    A file's other dates can settle 03/04/2019. A topic has no end, so without an `order` such a row is at fault.
    """
    cells = {field: pa.array([one.cell(field, column) for one in entries], pa.string()) for field, column in columns}
    rows = with_one_time(sound_rows(pa.arange(0, len(entries)), pa.repeat("", len(entries)), cells))
    for field in () if order else _TIME_FIELDS.intersection(rows.column_names):
        rows = with_fault(rows, are_ambiguous(rows[field].combine_chunks()), _AMBIGUOUS)
    return rows
