"""A receipt is a position in the log. Its write is counted once the live generation has applied that position.

For a write that a job has yet to make, it is the number of that job.
"""

import re
import zlib

from flask import Flask, request
from werkzeug.exceptions import ServiceUnavailable

from reelrank.domain.errors import InvalidValue
from reelrank.eventlog.base import Offsets, Position, distance
from reelrank.webapp.backend import backend, live_view
from reelrank.webapp.request.waiting import Waiters

WAIT_SECONDS = 5

_POSITION = re.compile(r"([0-9a-f]{8})((?:-[0-9]{1,9}\.[0-9]{1,19})*)")  # the log, then each partition and its offset
_JOB = re.compile(r"job-([0-9]{1,9})")


def receipt_at(position: Position) -> str:
    return _short(position.log_id) + "".join(f"-{part}.{offset}" for part, offset in position.offsets.items())


def receipt_for_all() -> str:
    """For all that the log holds now."""
    return receipt_at(backend().log.extent().end_position)


def receipt_for_job(job_id: int) -> str:
    return f"job-{job_id}"


class Applied:
    """How far the live generation has come. A view that is taken after this shows all that it covers."""

    def __init__(self) -> None:
        self.position = live_view().tables.applied()

    def covers(self, receipt: str) -> bool:
        log, offsets = _parse(receipt)
        if log == _short(self.position.log_id):
            return not distance(self.position.offsets, offsets)
        # The log was replaced. Nothing more can come of an earlier one, and a new one waits for its first batch.
        return log != _short(backend().log.extent().log_id)


def install(app: Flask) -> None:
    waiters = Waiters(poll_seconds=0.02)

    @app.before_request
    def wait_for_receipt() -> None:
        if request.query_string and takes_receipt() and (given := request.args.getlist("after")):
            if len(given) > 1:
                raise InvalidValue("after", "may be given only once")
            _wait(waiters, *given)


def takes_receipt() -> bool:
    return request.method in ("GET", "HEAD") and request.path.startswith("/api/") and request.endpoint is not None


def _wait(waiters: Waiters, receipt: str) -> None:
    if not _JOB.fullmatch(receipt):
        _parse(receipt)  # a mistake is told even while the store is down

    def is_counted() -> bool:
        """Once a job is done, what it wrote is awaited in its place."""
        nonlocal receipt
        if job := _JOB.fullmatch(receipt):
            if backend().jobs.is_pending(int(job[1])):
                return False
            receipt = receipt_for_all()
        return Applied().covers(receipt)

    if not waiters.wait(is_counted, WAIT_SECONDS):
        raise ServiceUnavailable("That write is saved, but not counted yet. Try again shortly.", retry_after=1)


def _parse(receipt: str) -> tuple[str, Offsets]:
    if not (match := _POSITION.fullmatch(receipt)):
        raise InvalidValue("after", "must be the `receipt` of a write, just as it was given")
    pairs = (pair.split(".") for pair in match[2].split("-")[1:])
    return match[1], {int(partition): int(offset) for partition, offset in pairs}


def _short(log_id: str) -> str:
    return f"{zlib.crc32(log_id.encode()):08x}"
