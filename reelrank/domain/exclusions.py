"""Events that an operator has set aside. They stay in master data and count for nothing."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple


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
