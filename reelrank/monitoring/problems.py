"""What can be wrong with a site, and what to do about each."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from reelrank.domain.times import describe_duration
from reelrank.domain.wording import counted
from reelrank.monitoring.runs import FAILED, INTERRUPTED, SCHEDULED, RunRecord
from reelrank.monitoring.stream_state import StreamState
from reelrank.system.disk import Disk, describe_size

Severity = Literal["critical", "warning", "notice"]  # a notice needs nothing done

BEHIND_SECONDS = 60
SOON_SECONDS = 5
_OUTAGE_SECONDS = 25
_RESTART_SECONDS = 120

_WITHOUT = {
    "store": "so pages fail. Votes are still taken",
    "log": "so votes are refused. Pages are still served",
    "database": "so reviews and jobs fail. Ratings and rankings still work",
}


class Problem(NamedTuple):
    """It lasts only as long as its cause. Commands in its texts stand in backticks."""

    kind: str
    severity: Severity
    message: str
    remedy: str
    alert_after_seconds: float | None = None  # None if it raises no alert
    is_local: bool = False  # to this host

    def as_json(self) -> dict[str, str]:
        return {"kind": self.kind, "severity": self.severity, "message": self.message, "remedy": self.remedy}


def of_disk(disk: Disk) -> Iterator[Problem]:
    remedy = "Free some space, or run `reelrank tidy`. `reelrank status` shows what takes it."
    if disk.state == "full":
        message = "The home's disk is full, so writes are refused and jobs fail."
        yield Problem("disk_full", "critical", message, remedy, 0, is_local=True)
    elif disk.state == "low":
        left = f"{describe_size(disk.free_bytes)} of {describe_size(disk.size_bytes)}"
        yield Problem("disk_low", "warning", f"The home's disk is nearly full: {left} is free.", remedy, 0, True)


def of_outages(down: Mapping[str, str]) -> Iterator[Problem]:
    for part in down:
        message, remedy = f"Cannot reach the {part}, {_WITHOUT[part]}.", "`reelrank status` gives the cause."
        yield Problem(f"{part}_down", "critical", message, remedy, _OUTAGE_SECONDS, is_local=True)


def of_stream(stream: StreamState, *, is_starting: bool) -> Iterator[Problem]:
    """`is_starting` if there is a stream's process, or an `up` to start one."""
    if not stream.store_is_up:
        return
    if stream.store_is_outdated:
        message = "The store is being rebuilt after an upgrade, so pages fail. Votes are still taken."
        yield Problem("store_outdated", "warning", message, "If no batch is running, run `reelrank batch`.")
    elif stream.generation is None:
        remedy = "Run `reelrank ingest` and then `reelrank batch`."
        yield Problem("nothing_published", "warning", "Nothing is published yet.", remedy)
    elif stream.events is not None and stream.lag is None:
        message = "The log has been replaced, so new votes are not counted."
        yield Problem("log_replaced", "critical", message, "Run `reelrank batch`.", _OUTAGE_SECONDS)
    elif not stream.is_at_work:
        yield _stopped(stream, is_starting)
    elif (waited := stream.staleness_seconds or 0) >= BEHIND_SECONDS:
        duration = describe_duration(round(1000 * waited))
        message = f"The stream is {counted(stream.lag or 0, 'event')} behind. The oldest has waited {duration}."
        remedy = "If that does not fall, look at the stream's output, and at Spark's master and workers."
        yield Problem("stream_behind", "warning", message, remedy, _RESTART_SECONDS)


def of_last_runs(runs: Mapping[str, RunRecord]) -> Iterator[Problem]:
    """A step that fails has raised an alert of its own."""
    for kind, name, command in (SCHEDULED, "scheduled run", "runs start"), ("batch", "batch", "batch"):
        if (run := runs.get(kind)) and run.status in (FAILED, INTERRUPTED):
            reason = run.details.get("error", "It was stopped before it was done.").splitlines()[0]
            remedy = f"Once the cause is gone, run `reelrank {command}`."
            yield Problem("run_failed", "warning", f"The last {name} did not finish. {reason}", remedy)
            return


def of_batch_request(reason: str, *, is_running: bool, has_worker: bool) -> Problem:
    message = f"A change does not count yet: {reason}."
    if is_running:
        return Problem("batch_needed", "notice", message, "A batch is running.")
    if has_worker:
        return Problem("batch_needed", "notice", message, "The worker starts the batch that it needs.")
    return Problem("batch_needed", "warning", message, "Run `reelrank batch`.")


def _stopped(stream: StreamState, is_starting: bool) -> Problem:
    waiting = f" Events waiting: {stream.lag:,}." if stream.lag else ""
    message = f"The stream is not running, so new votes are kept but not counted.{waiting}"
    remedy, patience = "Start `reelrank stream`, or run the whole site with `reelrank up`.", SOON_SECONDS
    if is_starting:
        remedy, patience = "It is starting, paused or frozen. If this lasts, look at its output.", _RESTART_SECONDS
    is_missed = stream.has_ever_run or stream.lag
    severity: Severity = "critical" if is_missed and not is_starting else "warning"
    return Problem("stream_stopped", severity, message, remedy, patience if is_missed else None)
