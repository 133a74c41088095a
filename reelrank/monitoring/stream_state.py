"""Whether a stream is at work, where the log ends, and how far behind it the site is."""

import msgspec

from reelrank.domain.times import now_ms
from reelrank.eventlog.base import EventLog, Offsets
from reelrank.serving.schema.generation_pointer import Generations
from reelrank.system.processes import has_ended

LEASE_KEY = b"stream"
FREE_LEASE = b"null"
SILENT_MS = 30_000  # far longer than between two renewals, since the clocks of two hosts are compared


class LeaseHolder(msgspec.Struct):
    """The stream that is at work: see `Lease`."""

    host: str
    pid: int
    token: str
    renewal: int
    renewed_ms: int = 0

    def has_ended(self) -> bool:
        return has_ended(self.host, self.pid)


class StreamState(msgspec.Struct):
    """What cannot be told just now is None."""

    store_is_up: bool = True
    store_is_outdated: bool = False
    is_at_work: bool | None = None
    has_ever_run: bool | None = None
    events: int | None = None  # ever logged; None if the log is down
    lag: int | None = None  # events that are logged and not yet served
    staleness_seconds: float | None = None  # how long the oldest of them has waited
    generation: str | None = None
    built_ms: int | None = None


def lease_holder(stored: bytes | None) -> LeaseHolder | None:
    holder: LeaseHolder | None = msgspec.json.decode(stored or FREE_LEASE, type=LeaseHolder | None)
    return holder


def stream_at_work(generations: Generations) -> bool | None:
    """From one read of the store. None if no stream has ever worked on it."""
    if (stored := generations.read_control(LEASE_KEY)) is None:
        return None
    holder = lease_holder(stored)
    return holder is not None and now_ms() - holder.renewed_ms < SILENT_MS and not holder.has_ended()


def oldest_wait_seconds(log: EventLog, applied: Offsets, end: Offsets) -> float:
    one_further = {partition: min(last, applied.get(partition, 0) + 1) for partition, last in end.items()}
    logged = [record.logged_ms for records in log.read(applied, one_further) for record in records]
    return max(0, now_ms() - min(logged)) / 1000 if logged else 0.0
