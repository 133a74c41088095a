"""Answers from memory alone, for the busiest reads. On a cluster, asking the store costs more than all the rest.

A snapshot is good for `SECONDS`, and only until this host next reads the store for a request. So one host never gives
an answer that is older than its last one, whichever of its workers is asked.
"""

import mmap
import threading
import time
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from reelrank.serving.charts import Entry, RankingQuery
from reelrank.serving.movie_fields import OVERVIEW_START
from reelrank.serving.movie_table import MovieTable
from reelrank.serving.queries import LiveView, Queries, RatedMovie
from reelrank.serving.rankings import Leaders, Ranking, ranking_page, scan_leaders
from reelrank.serving.recent_histories import RecentHistories, Sections

SECONDS = 0.05

_KEPT_SCANS = 256
_MARK_BYTES = 8


class Snapshot(NamedTuple):
    view: LiveView
    table: MovieTable
    scan: Leaders  # it remembers its answers
    histories: RecentHistories | None  # None during a step, which may have shown a user their new vote already

    def movie(self, movie_id: str) -> RatedMovie | None:
        """None if it takes the store to tell."""
        fields = self.table.fields
        if (place := fields.places.get(movie_id)) is None:
            return None
        if not (movie := fields.movies[place]).is_listed or len(movie.overview or "") >= OVERVIEW_START:
            return None
        counts = self.table.counts_of(place)
        return RatedMovie(movie, counts.histogram, counts.scores)

    def rankings(self, query: RankingQuery, limit: int, cursor: str | None, page: int) -> Ranking:
        return ranking_page(self.view.tables.store, self.table, self.scan, query, limit, cursor, page)


class _Look(NamedTuple):
    snapshot: Snapshot | None
    mark: bytes
    began: float


class Snapshots:
    """One for each worker. They share the file `mark`, which changes whenever one may have seen something newer."""

    def __init__(self, queries: Queries, mark: Path) -> None:
        self._queries = queries
        self._lock = threading.Lock()
        self._look = _Look(None, b"", 0)
        self._mark: mmap.mmap | None = None
        with suppress(OSError):  # on a full disk, say; every answer then comes from the store
            mark.parent.mkdir(exist_ok=True)
            with mark.open("a+b", buffering=0) as file:
                file.write(bytes(max(0, _MARK_BYTES - file.tell())))
                self._mark = mmap.mmap(file.fileno(), _MARK_BYTES)

    def current(self) -> Snapshot | None:
        """None while the movies in memory are far behind the store."""
        if self._mark is None:
            return None
        asked_at, look = time.monotonic(), self._look
        if look.mark == self._mark[:] and asked_at < look.began + SECONDS:
            return look.snapshot
        if not self._lock.acquire(timeout=SECONDS):  # a store that is slow or away must not make a queue
            return None
        try:
            if self._look.began <= asked_at:
                mark, began = self._mark[:], time.monotonic()
                self._look = _Look(self._taken(self._look.snapshot), mark, began)
            return self._look.snapshot
        finally:
            self._lock.release()

    def history(self, user_id: str) -> tuple[LiveView, Sections]:
        snapshot = self.current()
        view, kept = (snapshot.view, snapshot.histories) if snapshot else (self._queries.live(), None)
        if kept is None or (sections := kept.get(user_id)) is None:
            sections = view.sections(user_id)
            self.expire()
            if kept:
                kept.add(user_id, sections)
        return view, sections

    def expire(self) -> None:
        if self._mark is not None:
            self._mark[:] = time.monotonic_ns().to_bytes(_MARK_BYTES)

    def _taken(self, last: Snapshot | None) -> Snapshot | None:
        asked_at, view = time.monotonic(), self._queries.live()
        follower, heads = view.follower(), view.tables.heads()
        if (table := follower.table_if_near(heads, asked_at)) is None:
            return None
        histories = follower.histories if all(head.redo is None for head in heads) else None
        if last and last.table is table:
            return last._replace(histories=histories)
        self.expire()
        return Snapshot(view, table, lru_cache(_KEPT_SCANS)(partial(self._scan, view, table)), histories)

    def _scan(self, view: LiveView, table: MovieTable, query: RankingQuery, count: int) -> list[Entry] | None:
        rows = scan_leaders(view.tables, table, query, count)
        self.expire()
        return rows
