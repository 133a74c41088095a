"""Keeps a lasting fault from flooding the log."""

import logging
import threading
import time

from reelrank.system.disk import is_from_full_disk

QUIET_SECONDS = 300


class Repeats(logging.Filter):
    """Passes each warning once in `QUIET_SECONDS`. A full disk is no bug, so it loses its traceback."""

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._quiet_until: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.exc_info and is_from_full_disk(record.exc_info[1]):
            record.msg, record.args, record.exc_info = f"{record.getMessage()} (the disk seems to be full)", None, None
        if record.levelno < logging.WARNING or record.exc_info:
            return True
        now, message = time.monotonic(), record.getMessage()
        with self._lock:
            if now < self._quiet_until.get(message, now):
                return False
            self._quiet_until = {told: until for told, until in self._quiet_until.items() if now < until}
            self._quiet_until[message] = now + QUIET_SECONDS
        return True
