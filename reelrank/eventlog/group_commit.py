"""Writes that wait at the same time share one commit."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from reelrank.domain.errors import Unavailable

Write = TypeVar("Write")
Result = TypeVar("Result")


@dataclass(eq=False)
class _Entry(Generic[Write, Result]):
    write: Write
    outcome: Result | Exception | None = None


class GroupCommit(Generic[Write, Result]):
    """A thread that finds no commit under way makes one, of all that waits. So a lone write waits for nothing.

    `commit` gives each write its result or its error. Once one has taken `seconds`, it holds only its own thread: the
    others are refused until it ends.
    """

    def __init__(self, commit: Callable[[list[Write]], Sequence[Result | Exception]], seconds: float) -> None:
        self._commit = commit
        self._seconds = seconds
        self._ended = threading.Condition(threading.Lock())
        self._waiting: list[_Entry[Write, Result]] = []
        self._deadline: float | None = None  # of the commit under way

    def submit(self, write: Write) -> Result:
        entry: _Entry[Write, Result] = _Entry(write)
        if group := self._wait_for_turn(entry):
            self._lead(group)
        if isinstance(entry.outcome, Exception):
            raise entry.outcome
        if entry.outcome is None:
            raise Unavailable("log", "The log is not answering: a write to it has not finished.")
        return entry.outcome

    def _wait_for_turn(self, entry: _Entry[Write, Result]) -> list[_Entry[Write, Result]]:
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

    def _lead(self, group: list[_Entry[Write, Result]]) -> None:
        outcomes: Sequence[Result | Exception] = [Unavailable("log", "A write to the log was cut short.")] * len(group)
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
