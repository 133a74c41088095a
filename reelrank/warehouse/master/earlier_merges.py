"""Recovers the merges that were done before they were recorded, from the copies and removals that they logged."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.db.job_kinds import RECOVER_MERGES
from reelrank.db.job_queue import JobQueue
from reelrank.domain.events import TYPE_CODES, Event
from reelrank.domain.scale import Scale
from reelrank.eventlog.base import EventLog
from reelrank.warehouse.master.master_data import MasterData

COPYING_MS = 1000  # such a merge dated its removals, and then received its copies within this time

_COLUMNS = ["user_id", "movie_id", "type", "steps", "time_ms", "received_ms", "load"]
_REMOVALS = [1, 3, 5, 7]


def recover_merges(master: MasterData, log: EventLog) -> None:
    """Call before following merges. It does its work once, after the upgrade."""
    if wanted := (queue := JobQueue(master.database)).pending(RECOVER_MERGES):
        with master.reader_lock():
            master.merges.add_earlier(list(_Events(master, log).merges()))
        queue.withdraw(wanted)


def _row(event: Event, scale: Scale) -> tuple[object, ...]:
    steps = None if event.rating is None else scale.steps(event.rating)
    return event.user_id, event.movie_id, TYPE_CODES[event.type], steps, event.time_ms, event.received_ms, 0


class _Events:
    def __init__(self, master: MasterData, log: EventLog) -> None:
        self._storage, self._manifest = master.storage, master.manifest()
        scale, self._log_loads = self._manifest.rating_scale, [0]
        self._log_loads += [load.number for load in self._manifest.loads if load.origin == "log"]
        rows = (_row(event, scale) for event in self._manifest.unarchived_events(log))
        columns = dict(zip(_COLUMNS, map(pa.array, zip(*rows, strict=True)), strict=False))
        self._unarchived = [pa.table(columns)] if columns else []

    def merges(self) -> Iterator[tuple[str, str, int]]:
        """A user removed some entries at one moment, and just then one other user got each, with its own time."""
        is_logged, is_removal = pc.field("load").isin(self._log_loads), pc.field("type").isin(_REMOVALS)
        removals, copies = defaultdict(set), defaultdict(list)
        for row in self._where(is_logged & is_removal):
            removals[row["user_id"], row["time_ms"]].add((row["movie_id"], row["type"] - 1))
        if not removals:
            return
        moments = list({time_ms // COPYING_MS + later for _, time_ms in removals for later in (0, 1)})
        is_near = (pc.field("received_ms") / COPYING_MS).isin(moments) & (pc.field("time_ms") < pc.field("received_ms"))
        for row in self._where(is_logged & ~is_removal & is_near):
            copies[row["movie_id"], row["type"]].append(row)
        near = {
            (user_id, time_ms): [
                [row for row in copies[entry] if 0 <= row["received_ms"] - time_ms <= COPYING_MS] for entry in entries
            ]
            for (user_id, time_ms), entries in removals.items()
        }
        if not (near := {moment: rows for moment, rows in near.items() if all(rows)}):
            return
        # Without the movie, since a copy had the id of the one that it was merged into.
        own = self._where(pc.field("user_id").isin([user_id for user_id, _ in near]))
        held = {(row["user_id"], row["type"], row["steps"], row["time_ms"]) for row in own}
        for (user_id, time_ms), entries in near.items():
            takers = [
                {row["user_id"] for row in rows if (user_id, row["type"], row["steps"], row["time_ms"]) in held}
                for rows in entries
            ]
            if len(into := set.intersection(*takers) - {user_id}) == 1:
                yield user_id, into.pop(), time_ms

    def _where(self, condition: pc.Expression) -> Iterator[dict[str, Any]]:
        for parts in self._storage.read_loads("events", self._manifest.loads, _COLUMNS), self._unarchived:
            for part in parts:
                yield from part.filter(condition).to_pylist()
