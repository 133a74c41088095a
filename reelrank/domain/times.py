"""Times are whole milliseconds since 1970, UTC."""

import math
import re
import time
from datetime import UTC, date, datetime, timedelta

from reelrank.domain.errors import InvalidEvent, Reason, ReelrankError

DAY_MS = 86_400_000

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_UNITS_MS = {"d": DAY_MS, "h": 3_600_000, "m": 60_000, "s": 1000}
_DURATION = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) *(d|days?|h|hours?|m|min|minutes?|s|sec|seconds?)")
_LONGEST_MS = 365 * DAY_MS


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def days_ago_ms(days: float) -> int:
    return max(0, now_ms() + 1 - round(days * DAY_MS))


def as_date(day: int) -> date:
    """Of a number of days since 1970."""
    return _EPOCH.date() + timedelta(day)


def day_of(time_ms: int) -> date:
    return as_date(time_ms // DAY_MS)


def parse_timestamp(value: str | float) -> int:
    """Epoch seconds or ISO 8601. A time with no zone is UTC."""
    try:
        return math.floor(round(float(value) * 1000, 3))
    except (ValueError, OverflowError):
        pass
    try:
        moment = datetime.fromisoformat(str(value).strip().upper())
    except ValueError:
        raise InvalidEvent(Reason.BAD_TIME, "timestamp", "must be epoch seconds or ISO 8601") from None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MILLISECOND


def format_timestamp(time_ms: int) -> str:
    """ISO 8601 with milliseconds: `2018-01-01T00:00:00.000Z`."""
    return (_EPOCH + time_ms * _MILLISECOND).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def describe_moment(time: int | str) -> str:
    """For people, from milliseconds or from ISO 8601: `2018-01-01 00:00:00 UTC`."""
    stamp = format_timestamp(parse_timestamp(time) if isinstance(time, str) else time)
    return f"{stamp[:10]} {stamp[11:19]} UTC"


def parse_duration(text: str) -> int:
    """In milliseconds."""
    match = _DURATION.fullmatch(text.strip().lower())
    if not match or (duration_ms := round(float(match[1]) * _UNITS_MS[match[2][0]])) > _LONGEST_MS:
        raise ReelrankError(f"{text[:40]!r} is not a duration of up to a year. Write it as 30s, 10m, 6h or 2d.")
    return duration_ms


def describe_duration(duration_ms: int) -> str:
    unit = next((unit for unit, length in _UNITS_MS.items() if duration_ms >= length), "s")
    return f"{round(duration_ms / _UNITS_MS[unit], 1):g} {'min' if unit == 'm' else unit}"
