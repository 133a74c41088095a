"""Dates each change so that the log's rule, that the latest wins, agrees with the order in which they were made.

A change counts as of its commit, since a row's own time may stay as it was, or go back. Two changes of one thing can
share a millisecond, so the second is moved on by one. Only the changes of late are remembered for that. A change
whose forerunner is forgotten still comes after it, by its partition's `Clock`.
"""

from typing import NamedTuple

import msgspec

Key = tuple[str, str]  # a user and a movie; one of them is empty for a profile or an edit


class Clock(msgspec.Struct, frozen=True):
    made_ms: int = 0  # when the partition's latest change was made,
    lsn: int = 0  # and where that is in PostgreSQL's log
    dated_ms: int = 0  # the latest time that was given out


class Moment(NamedTuple):
    """When a change was made, as its source tells."""

    time_ms: int
    lsn: int  # 0 if it has none
    partition: int
    is_removal: bool


class Dating:
    """The same records in the same chunks get the same times, so a chunk can be sent twice."""

    def __init__(self, clocks: dict[int, Clock]) -> None:
        self._clocks = clocks
        self._next = dict(clocks)
        self._older: dict[Key, tuple[Moment, int]] = {}
        self._recent: dict[Key, tuple[Moment, int]] = {}

    def end_chunk(self) -> dict[int, Clock]:
        """What must be kept with the offsets."""
        self._clocks, self._older, self._recent = dict(self._next), self._recent, {}
        return self._clocks

    def of_change(self, key: Key, moment: Moment, time_ms: int) -> int | None:
        """`time_ms` or a little later. None if it would beat a later change that was relayed before it."""
        last, last_ms = self._last(key)
        if last and _precedes(moment, last):
            return time_ms if time_ms < last_ms or not moment.lsn else None
        clock = self._clocks.get(moment.partition, _START)
        is_repeat = moment.time_ms < clock.made_ms and moment.lsn <= clock.lsn
        dated_ms = max(time_ms, last_ms + 1, 0 if is_repeat else clock.dated_ms + 1)
        self._note(key, moment, dated_ms)
        return dated_ms

    def of_snapshot(self, key: Key, partition: int, time_ms: int) -> int:
        """A row comes after the changes before it in the topic, and before those that follow."""
        last, last_ms = self._last(key)
        time_ms = max(time_ms, last_ms + 1) if last and last.time_ms else time_ms
        self._note(key, Moment(0, 0, partition, False), time_ms)
        return time_ms

    def has_had_changes(self, partition: int) -> bool:
        return self._next.get(partition, _START).made_ms > 0

    def _last(self, key: Key) -> tuple[Moment | None, int]:
        return self._recent.get(key) or self._older.get(key) or (None, -1)

    def _note(self, key: Key, moment: Moment, dated_ms: int) -> None:
        self._recent[key] = moment, dated_ms
        clock = self._next.get(moment.partition, _START)
        self._next[moment.partition] = Clock(
            max(clock.made_ms, moment.time_ms), max(clock.lsn, moment.lsn), max(clock.dated_ms, dated_ms)
        )


_START = Clock()


def _precedes(first: Moment, second: Moment) -> bool:
    """A server's clock may be set back, so the time alone does not tell where there is a place in the log."""
    if (first.time_ms, first.lsn) != (second.time_ms, second.lsn):
        return first.time_ms <= second.time_ms and first.lsn <= second.lsn
    # A changed key is a removal and then an insertion. Without a place in the log, the log's own rule decides.
    return first.partition != second.partition and (first.is_removal or not first.lsn)
