"""What a process writes to standard error: plain lines, or one JSON object a line."""

import json
import logging
import sys
import threading
import time
from contextlib import suppress
from contextvars import ContextVar
from typing import Literal

from pythonjsonlogger.json import JsonFormatter

from reelrank.system.disk import is_from_full_disk

LogFormat = Literal["text", "json"]

logger = logging.getLogger(__name__)
logger.setLevel(logging.INFO)  # a child has already left out what its own level does not want
request_id: ContextVar[str | None] = ContextVar("request_id", default=None)  # of the request that this thread serves

_handler = logging.StreamHandler()
_JSON = JsonFormatter(
    ["levelname", "name", "process", "message"],
    rename_fields={"levelname": "level", "name": "logger", "timestamp": "time", "exc_info": "traceback"},
    timestamp=True,
)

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


def start_logging(log_format: LogFormat) -> None:
    """For the command's own process. A program that imports the package keeps its own handlers."""
    own = logging.getLogger("reelrank")
    own.addHandler(_handler)
    own.setLevel(logging.INFO)
    own.propagate = False
    _handler.addFilter(Repeats())
    _handler.addFilter(_add_request_id)
    logging.getLogger().addHandler(logging.NullHandler())  # client libraries log each retry; we report the outcome
    use_format(log_format)


def use_format(log_format: LogFormat) -> None:
    if log_format == "json" and _handler in logging.getLogger("reelrank").handlers:
        _handler.setFormatter(_JSON)
        # Python itself would write these as text.
        sys.excepthook = lambda *failure: logger.critical("The process failed", exc_info=failure)
        threading.excepthook = _log_thread_failure
        logging.captureWarnings(True)
        logging.getLogger("py.warnings").addHandler(_handler)


def use_level(level: str) -> None:
    if _handler in (own := logging.getLogger("reelrank")).handlers:
        own.setLevel(level.upper())


def is_json() -> bool:
    return _handler.formatter is _JSON


def as_line(message: str) -> str:
    """In the log's format, for a long-running command's standard output, which often joins its log."""
    return _handler.format(logging.LogRecord("reelrank", logging.INFO, "", 0, message, None, None))


def pass_on(line: str) -> str:
    """Log a line that a child process wrote, and return its message. One that is JSON already keeps its fields."""
    if is_json():
        with suppress(ValueError, KeyError, TypeError):
            message = str(json.loads(line)["message"])
            sys.stderr.write(f"{line}\n")
            return message
    logger.info("%s", line)
    return line


def _add_request_id(record: logging.LogRecord) -> bool:
    if current := request_id.get():
        record.request_id = current
    return True


def _log_thread_failure(failure: threading.ExceptHookArgs) -> None:
    if failure.exc_type is not SystemExit:
        logger.error("A thread failed", exc_info=failure.exc_value)
