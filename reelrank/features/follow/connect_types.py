"""Kafka Connect's and Debezium's ways of writing decimals and times, as the text that a CSV file would have."""

import re
from base64 import b64decode
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Any

import msgspec

from reelrank.domain.scale import Scale
from reelrank.domain.times import DAY_MS, format_timestamp

Converter = Callable[[Any], str]  # raises one of UNREADABLE
UNREADABLE = ValueError, TypeError, LookupError, ArithmeticError

_DAY_NS, _MS_NS = DAY_MS * 10**6, 10**6
_UNITS_NS = {"Date": _DAY_NS, "Timestamp": _MS_NS, "MicroTimestamp": 1000, "NanoTimestamp": 1}
_PADDED_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4})?(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)")
_MOST_PLACES = 6


class Schema(msgspec.Struct):
    type: str
    name: str = ""
    field: str = ""
    parameters: dict[str, str] = {}
    fields: list["Schema"] = []


def converters(row: Schema) -> dict[str, Converter]:
    """For those of its columns that need one."""
    found: dict[str, Converter] = {}
    for column in row.fields:
        if (name := column.name.rpartition(".")[2]) in _UNITS_NS:
            found[column.field] = partial(_time, _UNITS_NS[name])
        elif name == "Decimal":
            found[column.field] = partial(decimal, column.parameters.get("scale", "0"))
    return found


def decimal(places: int | str, value: Any) -> str:
    """Its digits are a big-endian integer in base64, unless the converter has `decimal.format=NUMERIC`."""
    if not isinstance(value, str):
        return str(value)
    if abs(int(places)) > 1000:
        raise ValueError(places)
    digits = int.from_bytes(b64decode(value, validate=True), signed=True)
    return f"{Decimal(f'{digits}e{-int(places)}'):f}"


def time_by_size(count: int) -> str:
    """Without a schema, only its size tells days from seconds, milliseconds, microseconds and nanoseconds."""
    limits = {10**5: _DAY_NS, 10**11: 1000 * _MS_NS, 10**14: _MS_NS, 10**17: 1000}
    return _time(next((unit for limit, unit in limits.items() if abs(count) < limit), 1), count)


def is_decimal(text: str) -> bool:
    """One that is as small as a rating."""
    return text.endswith("=") and _PADDED_BASE64.fullmatch(text) is not None


def decimal_places(ratings: Iterable[str], scale: Scale) -> int | None:
    """Without a schema, a NUMERIC lacks its point. This is the one place for it that puts most on the scale."""
    fitting = Counter[int]()
    for text, count in Counter(ratings).items():
        with suppress(*UNREADABLE):
            fitting.update({n: count for n in range(_MOST_PLACES + 1) if float(decimal(n, text)) in scale.ratings})
    best = [places for places, count in fitting.items() if count == max(fitting.values())]
    return best[0] if len(best) == 1 else None


def _time(unit_ns: int, count: Any) -> str:
    return format_timestamp(int(count) * unit_ns // _MS_NS)
