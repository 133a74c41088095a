"""Where the log ends, and how far behind it the site is."""

from contextlib import suppress

import msgspec

from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import EventLog, Offsets, distance
from reelrank.serving.queries import NothingPublished, Queries
from reelrank.serving.store import NoSuchTable


class StreamState(msgspec.Struct):
    """What cannot be told just now is None."""

    store_is_up: bool = True
    events: int | None = None  # ever logged; None if the log is down
    lag: int | None = None  # events that are logged and not yet served
    staleness_seconds: float | None = None  # how long the oldest of them has waited
    generation: str | None = None
    built_ms: int | None = None

    def parts_up(self) -> dict[str, bool]:
        return {"store": self.store_is_up, "log": self.events is not None}


def stream_state(queries: Queries, log: EventLog) -> StreamState:
    state = StreamState()
    log_id, applied = None, {}
    try:
        view = queries.live()
        applied = view.progress().offsets
        log_id = view.generation.archived.log_id
        state.generation, state.built_ms = view.generation.id, view.generation.built_ms
    except NothingPublished:
        pass
    except (ReelrankError, NoSuchTable):
        state.store_is_up = False
    with suppress(ReelrankError):
        extent = log.extent()
        state.events = sum(extent.end.values())
        if extent.log_id == log_id:
            state.lag = distance(applied, extent.end)
            state.staleness_seconds = _oldest_wait_seconds(log, applied, extent.end)
    return state


def _oldest_wait_seconds(log: EventLog, applied: Offsets, end: Offsets) -> float:
    one_further = {partition: min(last, applied.get(partition, 0) + 1) for partition, last in end.items()}
    logged = [record.logged_ms for records in log.read(applied, one_further) for record in records]
    return max(0, now_ms() - min(logged)) / 1000 if logged else 0.0
