"""A value from the database that outlasts an outage."""

import logging
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from reelrank.domain.errors import ReelrankError

logger = logging.getLogger(__name__)

_WAITING_SHARE = 0.1  # of its time, the most that a worker waits for a database that is away

T = TypeVar("T")


class LastKnown(Generic[T]):
    """A value that is read from the database each time. While that is down, it is as last seen."""

    def __init__(self, read: Callable[[], T], value: T, meanwhile: str) -> None:
        self._read, self._value, self._meanwhile = read, value, meanwhile
        self._ask_at = 0.0  # 0 unless the database is down

    def get(self) -> T:
        if (started := time.monotonic()) >= self._ask_at:
            try:
                self._value, self._ask_at = self._read(), 0
            except (ReelrankError, OSError) as error:
                if not self._ask_at:
                    logger.warning("%s %s", self._meanwhile.format(self._value), error)
                self._ask_at = started + (time.monotonic() - started) / _WAITING_SHARE
        return self._value
