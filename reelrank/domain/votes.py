"""The latest-wins rule.

A version packs an event's time and its rating into one integer, so that the rule is `max`: the later
time wins, then a withdrawal, then the higher rating. `max` ignores order and repetition, which is
what makes duplicates, replays and late events harmless. hql/marked_events.hql packs the same way.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

CODES = 256
WITHDRAWN = CODES - 1


def vote_version(time_ms: int, steps: int | None) -> int:
    """`steps` is None for a withdrawal."""
    return time_ms * CODES + (WITHDRAWN if steps is None else steps)


def watch_version(time_ms: int) -> int:
    return time_ms * CODES


def version_time_ms(version: int) -> int:
    return version // CODES


def version_steps(version: int) -> int | None:
    code = version % CODES
    return None if code == WITHDRAWN else code


class Exclusion(NamedTuple):
    """Every event of one account from `start_ms` through `end_ms`. hql/marked_events.hql reads it the same way."""

    user_id: str
    start_ms: int
    end_ms: int


class Excluded:
    def __init__(self, exclusions: Iterable[Exclusion]) -> None:
        self._windows: defaultdict[str, list[range]] = defaultdict(list)
        for user_id, start_ms, end_ms in exclusions:
            self._windows[user_id].append(range(start_ms, end_ms + 1))

    def covers(self, user_id: str, time_ms: int) -> bool:
        return user_id in self._windows and any(time_ms in window for window in self._windows[user_id])
