"""The votes among the log's last events, by movie."""

from collections import deque

import numpy as np

from reelrank.domain.votes import CODES, WITHDRAWN
from reelrank.monitoring.bursts import Integers


class RecentVotes:
    """The oldest arrivals go as new ones come. Their own times play no part in that, so a late vote is judged too."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._arrivals: deque[str] = deque()  # movie ids
        self._by_movie: dict[str, deque[tuple[str, int]]] = {}

    def add(self, user_id: str, movie_id: str, mark: int) -> None:
        self._arrivals.append(movie_id)
        self._by_movie.setdefault(movie_id, deque()).append((user_id, mark))
        if len(self._arrivals) > self._capacity:
            self._by_movie[oldest := self._arrivals.popleft()].popleft()
            if not self._by_movie[oldest]:
                del self._by_movie[oldest]

    def count(self, movie_id: str) -> int:
        return len(self._by_movie.get(movie_id, ()))

    def winners(self, movie_id: str) -> tuple[list[str], Integers, Integers]:
        """Each account's latest vote, unless it is withdrawn: the accounts, times and steps."""
        latest = dict(sorted(self._by_movie[movie_id], key=lambda vote: vote[1]))
        standing = {user_id: mark for user_id, mark in latest.items() if mark % CODES != WITHDRAWN}
        times, steps = np.divmod(np.fromiter(standing.values(), np.int64), CODES)
        return list(standing), times, steps
