"""Columns of times, however they are spelled, as milliseconds since 1970."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from reelrank.data_prep.cells import are_digits, by_distinct_value, numbers, trimmed
from reelrank.data_prep.options import DateOrder
from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import DAY_MS

_SMALLEST_MILLISECONDS = 10**11  # as milliseconds this is in 1973, and as seconds in 5138
_LONGEST_COUNT = 13  # digits; 20190304183000 is a date
_SPREADSHEET_DAYS_TO_1970 = 25_569

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: number for number, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, 9)}

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_MONTH_NAME = r"(?P<month_name>[a-z]{3,9})\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_ZONE = r" ?(?:z|utc|gmt)? ?(?:(?P<zone_sign>[+-])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?"
_SECONDS = r"(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?"
_HALF = r" ?(?:(?P<half>[ap])\.?m\.?)?"
_CLOCK = rf"(?P<hour>\d\d?)(?:[:.h](?P<minute>\d\d)(?:[:.]{_SECONDS})?| ?(?P<bare_half>[ap])m){_HALF}{_ZONE}"
_TIME = rf"(?:(?:t|_|,? (?:at |- )?){_CLOCK})?"
_DAY_AND_MONTH = rf"^{_WEEKDAY}(?P<first>\d\d?)[-/.] ?(?P<middle>\d\d?)[-/.] ?{_YEAR}\.?{_TIME}$"
_SPELLINGS = [
    rf"^{_WEEKDAY}(?P<year>\d{{4}})[-/.年] ?(?P<month>\d\d?)[-/.月] ?(?P<day>\d\d?)[.日]?{_TIME}$",
    _DAY_AND_MONTH,
    rf"^{_WEEKDAY}{_DAY}(?: of |\. |[-/. ])?{_MONTH_NAME},?[-/ ]?{_YEAR}{_TIME}$",
    rf"^{_WEEKDAY}{_MONTH_NAME}[-/ ]{_DAY}(?:, ?|[-/ ]){_YEAR}{_TIME}$",
    rf"^{_WEEKDAY}{_MONTH_NAME} {_DAY} {_CLOCK} (?P<year>\d{{4}})$",
    rf"^(?P<year>\d{{4}})[-/ ]{_MONTH_NAME}[-/ ]{_DAY}{_TIME}$",
    rf"^(?P<year>\d{{4}})(?P<month>\d\d)(?P<day>\d\d)(?:[t ]?(?P<hour>\d\d)(?P<minute>\d\d)(?:{_SECONDS})?{_ZONE})?$",
]

_Integers = NDArray[np.int64]


def parse_times(cells: pa.Array, date_order: Callable[[], DateOrder], *, numbers_are_days: bool = False) -> pa.Array:
    """Null where a cell is no time. `date_order` is called only for a date such as 03/04/2019.

    A number counts seconds or milliseconds since 1970. With `numbers_are_days`, a small one is instead 20190304 or a
    spreadsheet's count of days.
    """
    if not numbers_are_days and are_digits(cells, _LONGEST_COUNT):
        counts = cells.cast(pa.int64()).to_numpy()
        return pa.array(np.where(counts < _SMALLEST_MILLISECONDS, counts * 1000, counts))
    for zone in None, "UTC":
        with suppress(pa.ArrowInvalid):  # a column of nothing but ISO 8601 needs no more than this
            return cells.cast(pa.timestamp("ms", zone)).cast(pa.int64())
    return by_distinct_value(cells, lambda distinct: _parse_any(_tidied(distinct), date_order, numbers_are_days))


def find_date_order(name: str, columns: Iterable[pa.Array]) -> DateOrder:
    """The order shown by dates that can be read only one way, anywhere in the file `name`."""
    examples: dict[str, str] = {}
    for cells in columns:
        cells = _tidied(pc.unique(cells))
        for matched, parts in _matches(cells, [_DAY_AND_MONTH]):
            first, middle = _integers(parts, "first"), _integers(parts, "middle")
            for order, shows in (
                ("dmy", (first > 12) & (first <= 31) & (middle <= 12)),
                ("mdy", (middle > 12) & (middle <= 31) & (first <= 12)),
                ("either", _is_ambiguous(first, middle)),
            ):
                if shows.any():
                    examples.setdefault(order, cells[matched[shows.argmax()]].as_py())
    if ("dmy" in examples) != ("mdy" in examples):
        return "dmy" if "dmy" in examples else "mdy"
    evidence = f"it has both {examples['dmy']} and {examples['mdy']}" if "dmy" in examples else "no other date tells"
    raise ReelrankError(
        f"In {name}, the date {examples['either']} could have its day or its month first, and {evidence}. "
        "Say which with --date-order dmy or --date-order mdy."
    )


def _tidied(cells: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(pc.utf8_lower(trimmed(pc.utf8_normalize(cells, "NFKC"))), r"\s+", " ")


def _parse_any(cells: pa.Array, date_order: Callable[[], DateOrder], numbers_are_days: bool) -> pa.Array:
    values = numbers(cells).to_numpy(zero_copy_only=False)
    times = np.floor(np.round(np.where(values < _SMALLEST_MILLISECONDS, values * 1000, values), 3))
    if numbers_are_days:
        is_day_count = (values >= _SPREADSHEET_DAYS_TO_1970) & (values < 100_000)
        days_ms = np.round((values - _SPREADSHEET_DAYS_TO_1970) * 86_400) * 1000
        times = np.where(is_day_count, days_ms, np.where(values < 10**8, np.nan, times))
    times[np.abs(values) >= 10**_LONGEST_COUNT] = np.nan
    unread = np.flatnonzero(np.isnan(times))
    for matched, parts in _matches(cells.take(unread), _SPELLINGS):
        times[unread[matched]] = _assemble(parts, date_order)
    return pa.array(times, from_pandas=True).cast(pa.int64())


def _matches(cells: pa.Array, spellings: list[str]) -> Iterator[tuple[_Integers, pa.StructArray]]:
    """For each spelling, the indices of the cells that it is the first to fit, and their parts."""
    left = np.arange(len(cells))
    for spelling in spellings:
        parts = pc.extract_regex(cells.take(left), spelling)
        if (fits := parts.is_valid().to_numpy(zero_copy_only=False)).any():
            yield left[fits], parts.filter(fits)
            left = left[~fits]


def _assemble(parts: pa.StructArray, date_order: Callable[[], DateOrder]) -> NDArray[np.float64]:
    """NaN for a day or a time that does not exist."""
    year = _integers(parts, "year")
    year = np.where(year < 70, year + 2000, np.where(year < 100, year + 1900, year))
    month, day = _month_and_day(parts, date_order)
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    exists = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)

    hour, minute, second = (_integers(parts, name) for name in ("hour", "minute", "second"))
    is_am, is_pm = (_is(parts, "half", half) | _is(parts, "bare_half", half) for half in "ap")
    exists &= (hour < np.where(is_am, 13, 24)) & (minute < 60) & (second < 60)
    hour = np.where(is_am | is_pm, hour % 12 + 12 * is_pm, hour)
    zone_hour, zone_minute = _integers(parts, "zone_hour"), _integers(parts, "zone_minute")
    exists &= (zone_hour < 24) & (zone_minute < 60)
    zone = (zone_hour * 60 + zone_minute) * np.where(_is(parts, "zone_sign", "-"), -1, 1)
    fraction = pc.utf8_rpad(pc.utf8_slice_codeunits(parts.field("fraction"), 0, 3), 3, "0").cast(pa.int64()).to_numpy()
    times = days.astype(np.int64) * DAY_MS + ((hour * 60 + minute - zone) * 60 + second) * 1000 + fraction
    return np.where(exists, times, np.nan)


def _month_and_day(parts: pa.StructArray, date_order: Callable[[], DateOrder]) -> tuple[_Integers, _Integers]:
    if "month" in parts.type.names:
        return _integers(parts, "month"), _integers(parts, "day")
    if "month_name" in parts.type.names:
        names = pc.index_in(parts.field("month_name"), pa.array(list(_MONTH_NUMBERS)))
        return pa.array(list(_MONTH_NUMBERS.values())).take(names).fill_null(0).to_numpy(), _integers(parts, "day")
    first, middle = _integers(parts, "first"), _integers(parts, "middle")
    day_first = first > 12
    if (is_ambiguous := _is_ambiguous(first, middle)).any():
        day_first[is_ambiguous] = date_order() == "dmy"
    return np.where(day_first, middle, first), np.where(day_first, first, middle)


def _is_ambiguous(first: _Integers, middle: _Integers) -> NDArray[np.bool_]:
    are_both_months: NDArray[np.bool_] = (np.minimum(first, middle) >= 1) & (np.maximum(first, middle) <= 12)
    return are_both_months & np.not_equal(first, middle)


def _integers(parts: pa.StructArray, name: str) -> _Integers:
    """0 where the part was left out."""
    values: _Integers = pc.utf8_lpad(parts.field(name), 1, "0").cast(pa.int64()).to_numpy()
    return values


def _is(parts: pa.StructArray, name: str, text: str) -> NDArray[np.bool_]:
    if name not in parts.type.names:
        return np.zeros(len(parts), bool)
    equal: NDArray[np.bool_] = pc.equal(parts.field(name), text).to_numpy(zero_copy_only=False)
    return equal
