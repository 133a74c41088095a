"""Times are whole milliseconds since 1970, UTC."""

import math
import time
from datetime import UTC, datetime, timedelta

from reelrank.domain.errors import InvalidEvent, Reason

DAY_MS = 86_400_000

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def now_ms() -> int:
    return time.time_ns() // 1_000_000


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
