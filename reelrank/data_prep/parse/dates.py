"""Columns of times, however they are spelled, as milliseconds since 1970.

pandas reads the days, of which a file has few. The time of day is read here: a library that takes any spelling is
ten times as slow, and guesses (pandas takes 18:30 CST for UTC, and a bare 12:30 for today).
"""

from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from reelrank.data_prep.options import DateOrder
from reelrank.data_prep.parse.cells import are_digits, by_distinct_value, folded, numbers
from reelrank.domain.errors import ReelrankError

REMARK = r"\s*\([^()]*\)\s*$"  # as after a release date: 22/11/1995 (USA)

_SMALLEST_MILLISECONDS = 10**11  # as milliseconds this is in 1973, and as seconds in 5138
_LONGEST_COUNT = 13  # digits; 20190304183000 is a date
_SPREADSHEET_DAYS_TO_1970 = 25_569
_SMALLEST_SECONDS = 10**8  # in 1973

# Not CST, IST or BST, each of which names several zones.
_ZONE_HOURS = {
    "z": 0,
    "utc": 0,
    "gmt": 0,
    "wet": 0,
    "west": 1,
    "cet": 1,
    "cest": 2,
    "eet": 2,
    "eest": 3,
    "msk": 3,
    "jst": 9,
    "kst": 9,
    "aest": 10,
    "aedt": 11,
    "edt": -4,
    "est": -5,
    "mdt": -6,
    "mst": -7,
    "pdt": -7,
    "pst": -8,
}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_SECONDS = r"(?:[:.](?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
_HALF = r" ?(?:(?P<half>[ap])\.?m\.?)?"
_ZONE = rf" ?(?P<zone>{'|'.join(_ZONE_HOURS)})? ?(?:(?P<zone_sign>[+-])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?"
_CLOCK = rf"(?P<hour>\d\d?)(?:[:.h](?P<minute>\d\d){_SECONDS}| ?(?P<bare_half>[ap])m){_HALF}{_ZONE}"
_DAY_THEN_CLOCK = rf"(?s)^{_WEEKDAY}(?P<day>.{{6,}}?|.*)(?:(?:t|_|,? (?:at |- )?){_CLOCK})?$"

# Applied in order, these bring a cell into the form of `_DAY_THEN_CLOCK`, and its day into one of the formats.
_CELL_REWRITES = {
    r"^isodate\(.(.*).\)$": r"\1",
    # JavaScript, Java and Go name the zone after its offset.
    r"(\d:\d\d(?:.*[+-]\d\d:?\d\d|[\d:.]*z)) ?(?:\(.*\)|\[.*\]|[a-z]{3,5}|[+-]\d\d)(?: m=\S+)?$": r"\1",
    r"^(\d\d?/[a-z]{3}/\d{4}):": r"\1 ",  # a web server's log
    r"^(\d{8})[t ]?(\d\d)(\d\d)(\d\d)": r"\1 \2:\3:\4",
    r"^(\d{8})[t ]?(\d\d)(\d\d)($|[^.:])": r"\1 \2:\3\4",
    r"( \d\d?[a-z]*) (\d\d?(?:[:.h]| ?[ap]m).*) (\d{4})$": r"\1 \3 \2",  # dec 25 18:30 2019
}
_DAY_REWRITES = {
    r"^(\d{4})(\d\d)(\d\d)$": r"\1/\2/\3",
    r"^(\d{4})年 ?(\d\d?)月 ?(\d\d?)日?$": r"\1/\2/\3",
    r"^(\d\d?)(?:st|nd|rd|th)(\W*[a-z])": r"\1\2",  # 25th dec
    r"^((?:\d{4}\W)?[a-z]+\W+\d\d?)(?:st|nd|rd|th)": r"\1",  # dec 25th
    r"(\d)\.$": r"\1",
    r"[-/.] ?": "/",
    r"(?: of |[/ ]?)([a-z]+)[/, ]*": r"/\1/",
    r"(/[a-z]{3})[a-z]/": r"\1/",  # sept
    r"([a-z]/\d\d?)(?:, ?| )": r"\1/",
}
_DOT_NET_DATE = r"^\\?/date\((\d+)(?:[+-]\d{4})?\)\\?/$"
_YEAR_LAST = r"^(?P<first>\d\d?)/(?P<middle>\d\d?)/(?:\d\d){1,2}$"
_DAY_FIRST = ["%d/%m/%Y", "%d/%m/%y"]
_MONTH_FIRST = ["%m/%d/%Y", "%m/%d/%y"]
_WITH_MONTH_NAME = ["%d/%b/%Y", "/%b/%d/%Y", "%d/%b/%y", "/%b/%d/%y", "%Y/%b/%d"]
_UNAMBIGUOUS = ["%Y/%m/%d", *_WITH_MONTH_NAME, *(format.replace("%b", "%B") for format in _WITH_MONTH_NAME)]

_Milliseconds = NDArray[np.float64]  # NaN where there is no such day or time


def parse_times(cells: pa.Array, date_order: Callable[[], DateOrder], *, numbers_are_days: bool = False) -> pa.Array:
    """Null where a cell is no time. `date_order` is called only for a date such as 03/04/2019.

    A number counts seconds, or thousandths, millionths or billionths of one, since 1970. A small one is instead
    20190304 or a spreadsheet's count of days: with `numbers_are_days`, or if most of the small ones look like that.
    """
    if are_digits(cells, _LONGEST_COUNT):
        counts = cells.cast(pa.int64()).to_numpy()
        if not (_are_days(counts, numbers_are_days) or _is_to_the_minute(counts).any()):
            return pa.array(np.where(counts < _SMALLEST_MILLISECONDS, counts * 1000, counts))
    for zone in None, "UTC":
        with suppress(pa.ArrowInvalid):  # a column of nothing but ISO 8601 needs no more than this
            cells[:1].cast(pa.timestamp("ms", zone))  # a cast that fails goes on to the last cell, slowly
            return cells.cast(pa.timestamp("ms", zone)).cast(pa.int64())
    return by_distinct_value(cells, lambda distinct: _parse_any(_tidied(distinct), date_order, numbers_are_days))


def find_date_order(name: str, columns: Iterable[pa.Array]) -> DateOrder:
    """The order shown by dates that can be read only one way, anywhere in the file `name`."""
    examples: dict[str, str] = {}
    for cells in columns:
        cells = _tidied(pc.unique(cells))
        for order, shows in _orders_shown(cells).items():
            if shows.any():
                examples.setdefault(order, cells[shows.argmax()].as_py())
    if ("dmy" in examples) != ("mdy" in examples):
        return "dmy" if "dmy" in examples else "mdy"
    evidence = f"it has both {examples['dmy']} and {examples['mdy']}" if "dmy" in examples else "no other date tells"
    raise ReelrankError(
        f"In {name}, the date {examples['either']} could have its day or its month first, and {evidence}. "
        "Say which with --date-order dmy or --date-order mdy."
    )


def are_ambiguous(cells: pa.Array) -> pa.Array:
    """Whether each is a date such as 03/04/2019."""
    is_in_doubt = pc.invert(pc.match_substring_regex(cells, r"^\d{4}")).to_numpy(zero_copy_only=False)
    if is_in_doubt.any():  # ISO 8601 and counts of seconds need no closer look
        is_in_doubt[is_in_doubt] = _orders_shown(_tidied(cells.filter(is_in_doubt)))["either"]
    return pa.array(is_in_doubt)


def _orders_shown(cells: pa.Array) -> dict[str, NDArray[np.bool_]]:
    days = _day_and_clock(pc.replace_substring_regex(cells, REMARK, "")).field("day")
    parts = pc.extract_regex(by_distinct_value(days, _with_slashes), _YEAR_LAST)
    first, middle = _integers(parts, "first"), _integers(parts, "middle")
    return {
        "dmy": (first > 12) & (first <= 31) & (middle <= 12),
        "mdy": (middle > 12) & (middle <= 31) & (first <= 12),
        "either": (np.minimum(first, middle) >= 1) & (np.maximum(first, middle) <= 12) & (first != middle),
    }


def _tidied(cells: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(folded(cells), r"\s+", " ")


def _parse_any(cells: pa.Array, date_order: Callable[[], DateOrder], numbers_are_days: bool) -> pa.Array:
    values = numbers(pc.replace_substring_regex(cells, _DOT_NET_DATE, r"\1")).to_numpy(zero_copy_only=False)
    for digits, per_ms in (16, 1e3), (19, 1e6):
        values = np.where((values >= 10.0 ** (digits - 1)) & (values < 10.0**digits), values / per_ms, values)
    times = np.floor(np.round(np.where(values < _SMALLEST_MILLISECONDS, values * 1000, values), 3))
    if _are_days(values, numbers_are_days):
        is_day_count = (values >= _SPREADSHEET_DAYS_TO_1970) & (values < 100_000)
        days_ms = np.round((values - _SPREADSHEET_DAYS_TO_1970) * 86_400) * 1000
        times = np.where(is_day_count, days_ms, np.where(values < _SMALLEST_SECONDS, np.nan, times))
    times[(np.abs(values) >= 10**_LONGEST_COUNT) | _is_to_the_minute(values)] = np.nan
    if len(unread := np.flatnonzero(np.isnan(times))):
        parts = _day_and_clock(cells.take(unread))
        days = by_distinct_value(parts.field("day"), lambda distinct: _midnights(_with_slashes(distinct), date_order))
        times[unread] = days.to_numpy() + _since_midnight(parts)
    return pa.array(times, from_pandas=True).cast(pa.int64())


def _are_days(values: np.ndarray, for_certain: bool) -> bool:
    """Whether it has small numbers that stand for days. Rows that are merely numbered in order have others too."""
    small = values[values < _SMALLEST_SECONDS]
    is_count = (small >= _SPREADSHEET_DAYS_TO_1970) & (small < 60_000)
    is_spelled = (small > 1970_00_00) & (small < 2100_00_00) & (small % 10_000 <= 12_31) & (small % 100 <= 31)
    return len(small) > 0 and (for_certain or bool(np.sum(is_count | is_spelled) > 0.6 * np.sum(small > 0)))


def _is_to_the_minute(values: np.ndarray) -> np.ndarray:
    """As 201903041830. As milliseconds, these are some weeks of 1976."""
    return (values >= 2000_00_00_0000) & (values < 2040_00_00_0000)


def _day_and_clock(cells: pa.Array) -> pa.StructArray:
    return pc.extract_regex(_rewritten(cells.fill_null(""), _CELL_REWRITES), _DAY_THEN_CLOCK)


def _rewritten(cells: pa.Array, rewrites: dict[str, str]) -> pa.Array:
    for pattern, replacement in rewrites.items():
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _with_slashes(days: pa.Array) -> pa.Array:
    return _rewritten(days, _DAY_REWRITES)


def _midnights(days: pa.Array, date_order: Callable[[], DateOrder]) -> pa.Array:
    texts = days.to_numpy(zero_copy_only=False)
    dmy, mdy = (_by_formats(texts, formats) for formats in ([*_DAY_FIRST, *_UNAMBIGUOUS], _MONTH_FIRST))
    if (np.abs(dmy - mdy) > 0).any() and date_order() == "mdy":
        return pa.array(np.where(np.isnan(mdy), dmy, mdy))
    return pa.array(np.where(np.isnan(dmy), mdy, dmy))


def _by_formats(texts: NDArray[np.object_], formats: list[str]) -> _Milliseconds:
    import pandas as pd  # many commands import this module and read no date

    times = np.full(len(texts), np.nan)
    for format in formats:
        if (is_unread := np.isnan(times)).any():
            days = pd.to_datetime(texts[is_unread], format=format, errors="coerce").to_numpy("datetime64[ms]")
            times[is_unread] = (days - np.datetime64(0, "ms")) / np.timedelta64(1, "ms")
    return times


def _since_midnight(parts: pa.StructArray) -> _Milliseconds:
    hour, minute, second = (_integers(parts, name) for name in ("hour", "minute", "second"))
    zone_hour, zone_minute = _integers(parts, "zone_hour"), _integers(parts, "zone_minute")
    is_am, is_pm = (_is(parts, "half", half) | _is(parts, "bare_half", half) for half in "ap")
    exists = (hour < np.where(is_am, 13, 24)) & (minute < 60) & (second < 60) & (zone_hour < 24) & (zone_minute < 60)
    hour = np.where(is_am | is_pm, hour % 12 + 12 * is_pm, hour)
    zone = (zone_hour * 60 + zone_minute) * np.where(_is(parts, "zone_sign", "-"), -1, 1)
    named = pa.array(_ZONE_HOURS.values()).take(pc.index_in(parts.field("zone"), pa.array(list(_ZONE_HOURS))))
    zone = np.where(_is(parts, "zone_sign", ""), 60 * named.fill_null(0).to_numpy(), zone)
    fraction = pc.utf8_rpad(pc.utf8_slice_codeunits(parts.field("fraction"), 0, 3), 3, "0").cast(pa.int64()).to_numpy()
    return np.where(exists, ((hour * 60 + minute - zone) * 60 + second) * 1000 + fraction, np.nan)


def _integers(parts: pa.StructArray, name: str) -> NDArray[np.int64]:
    """0 where the part was left out."""
    return np.asarray(pc.utf8_lpad(parts.field(name), 1, "0").cast(pa.int64()))


def _is(parts: pa.StructArray, name: str, text: str) -> NDArray[np.bool_]:
    return np.asarray(pc.equal(parts.field(name), text))
