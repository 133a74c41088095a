"""Writes that wait at the same time share one commit."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from reelrank.domain.errors import Unavailable
from reelrank.eventlog.base import Message, Position

Write = Sequence[Message]
Outcome = Position | Exception


@dataclass(eq=False)
class _Entry:
    write: Write
    outcome: Outcome | None = None


class GroupCommit:
    """A thread that finds no commit under way makes one, of all that waits. So a lone write waits for nothing.

    `commit` gives each write its position or its error. Once one has taken `seconds`, it holds only its own thread: the
    others are refused until it ends.
    """

    def __init__(self, commit: Callable[[list[Write]], Sequence[Outcome]], seconds: float) -> None:
        self._commit = commit
        self._seconds = seconds
        self._ended = threading.Condition(threading.Lock())
        self._waiting: list[_Entry] = []
        self._deadline: float | None = None  # of the commit under way

    def submit(self, write: Write) -> Position:
        entry = _Entry(write)
        if group := self._wait_for_turn(entry):
            self._lead(group)
        if isinstance(entry.outcome, Exception):
            raise entry.outcome
        if entry.outcome is None:
            raise Unavailable("log", "The log is not answering: a write to it has not finished.")
        return entry.outcome

    def _wait_for_turn(self, entry: _Entry) -> list[_Entry]:
        """The group to commit, unless another thread took the entry or has stalled."""
        with self._ended:
            self._waiting.append(entry)
            while entry.outcome is None:
                if self._deadline is None:
                    group, self._waiting = self._waiting, []
                    self._deadline = time.monotonic() + self._seconds
                    return group
                if (left := self._deadline - time.monotonic()) <= 0:
                    self._waiting = [other for other in self._waiting if other is not entry]
                    break
                self._ended.wait(left)
        return []

    def _lead(self, group: list[_Entry]) -> None:
        outcomes: Sequence[Outcome] = [Unavailable("log", "A write to the log was cut short.")] * len(group)
        try:
            outcomes = self._commit([entry.write for entry in group])
        except Exception as error:
            outcomes = [error] * len(group)
        finally:
            with self._ended:
                for entry, outcome in zip(group, outcomes, strict=True):
                    entry.outcome = outcome
                self._deadline = None
                self._ended.notify_all()
