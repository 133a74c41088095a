"""Which columns of a table may date its rows, and the one time that they give each row."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.formats.base import TableFormat
from reelrank.data_prep.parse.cells import is_null
from reelrank.data_prep.parse.column_mapping import ColumnUse
from reelrank.data_prep.parse.headers import TIME_FIELDS, Layout, Synonyms
from reelrank.data_prep.text import TextFile

_TIMESTAMP = "timestamp ts tstamp epoch unixtime unixtimestamp timestampms timestamputc timems unixreviewtime"
RATED = "datetime ratedat ratedon daterated rateddate ratingdate ratingtime reviewdate dateandtime dateutc"
WATCHED = (
    "watchedat watchedon watcheddate datewatched watchdate lastwatched lastwatchedat dateseen seenon seenat viewedat "
    "viewedon dateviewed viewingdate"
)
UPDATED = "updatedat updatedon updated lastupdated dateupdated modifiedat lastmodified modified"
ADDED = "dateadded addedat addedon addeddate datelogged loggedat loggedon datecreated createdon createddate insertedat"


def time_columns(dates: str, fallbacks: str) -> Synonyms:
    """One of the `fallbacks` dates a row whose own cell is empty, as `updated_at` is until the first change."""
    return {
        "timestamp": _TIMESTAMP.split(),
        "date": dates.split(),
        "fallback_date": fallbacks.split(),
        "time": ["time"],
    }


class DatedTable(TableFormat):
    def layout(self, file: TextFile) -> Layout | None:
        layout = self._named_layout(file)
        if layout is None or not TIME_FIELDS.isdisjoint(layout.columns):
            return layout
        use = ColumnUse(layout.names, layout.columns, layout.first_rows(file), self.known_columns)
        index = use.only_time(file.choices)
        return layout if index is None else replace(layout, columns=layout.columns | {"date": index})

    def _named_layout(self, file: TextFile) -> Layout | None:
        """By the columns' names alone."""
        return super().layout(file)

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        return map(with_one_time, super().read(file))


def with_one_time(rows: pa.Table) -> pa.Table:
    """As `timestamp` or `date`: the first of a row's times that is not empty."""
    times = {name: rows[name] for name in ("timestamp", "date", "fallback_date", "time") if name in rows.column_names}
    if not times:
        return rows
    rows = rows.drop_columns(list(times))
    clocks = times.pop("time", None)  # the time of day beside a date, or else the whole time
    if clocks is not None and "date" in times:
        times["date"] = _with_clocks(times["date"], clocks)
    first, *others = times.values() or [clocks]
    for other in others:
        first = pc.if_else(is_null(first), other, first)
    return rows.append_column("date" if times and "timestamp" not in times else "timestamp", first)


def _with_clocks(dates: pa.ChunkedArray, times: pa.ChunkedArray) -> pa.ChunkedArray:
    is_clock = pc.match_substring_regex(times, r"(?i)^\s*\d\d?(?:[:.h]\d\d| ?[ap]m)")
    is_whole = pc.match_substring_regex(times, r"^\s*(?:1\d{9}|20\d\d-\d\d-)")
    return pc.if_else(is_whole, times, pc.if_else(is_clock, pc.binary_join_element_wise(dates, times, " "), dates))
