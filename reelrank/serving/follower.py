"""Keeps a generation's movies in memory in step with the store."""

import threading
import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from reelrank.serving.changes import read_changes
from reelrank.serving.generation import Head, Tables, read_aliases
from reelrank.serving.movie_fields import MovieFields
from reelrank.serving.movie_table import MovieTable
from reelrank.serving.recent_histories import RecentHistories
from reelrank.serving.rows import scan_counts, scan_movies
from reelrank.serving.search import TitleIndex, TitleSearch
from reelrank.serving.shared_arrays import shared_arrays
from reelrank.serving.timelines import scan_days

RECENT_SECONDS = 0.25
SHARED_TITLES = 20_000  # from so many movies on, a host's workers share one index of titles, in files


class Follower:
    """It loads on first use. After that, one read of the heads tells whether there is anything new."""

    def __init__(self, tables: Tables, index_folder: Path | None = None) -> None:
        self._tables, self._index_folder = tables, index_folder
        self._table_lock, self._index_lock = threading.Lock(), threading.Lock()
        self._held: MovieTable | None = None
        self.histories = RecentHistories()  # as of those steps, or of later ones
        self._asked_at = 0.0
        self._search: tuple[MovieFields, TitleSearch] | None = None

    @cached_property
    def aliases(self) -> dict[str, str]:
        return read_aliases(self._tables)

    def table(self) -> MovieTable:
        """With every step that had been finished when this was called."""
        asked_at, heads = time.monotonic(), self._tables.heads()
        if (table := self._if_level_with(heads)) is None:
            with self._table_lock:
                table = self._if_level_with(heads) or self._by_changes(heads) or self._by_scan(heads)
        self._asked_at = asked_at
        return table

    def table_if_near(self, heads: Sequence[Head], asked_at: float) -> MovieTable | None:
        """Likewise, unless it would have to scan the store, or wait for a thread that may be doing so."""
        if (table := self._if_level_with(heads)) is None and self._table_lock.acquire(blocking=False):
            try:
                table = self._if_level_with(heads) or self._by_changes(heads)
            finally:
                self._table_lock.release()
        self._asked_at = asked_at if table else self._asked_at
        return table

    def recent(self) -> MovieTable:
        """It may lack the last `RECENT_SECONDS`, which spares most requests a call to the store."""
        held = self._held
        return held if held and time.monotonic() < self._asked_at + RECENT_SECONDS else self.table()

    def title_search(self, table: MovieTable) -> TitleSearch:
        """The votes that order its matches are those of when it was first asked for."""
        with self._index_lock:
            fields = table.fields
            if self._search is None or self._search[0] is not fields:
                loaded = self._search[1].loaded if self._search else self._whole_index(table)
                places = [fields.places[movie_id] for movie_id in fields.edited]
                edited = TitleIndex.of((fields.movies[place] for place in places), table.counts[places].tolist())
                self._search = fields, TitleSearch(loaded, edited, fields.edited)
            return self._search[1]

    def _whole_index(self, table: MovieTable) -> TitleIndex:
        movies, votes = table.fields.movies, table.counts.tolist()
        if self._index_folder is None or len(movies) < SHARED_TITLES:
            return TitleIndex.of(movies, votes)
        name = f"{self._tables.generation.id}-{TitleIndex.fingerprint(movies)}"
        return TitleIndex(shared_arrays(self._index_folder, name, lambda: TitleIndex.of(movies, votes).arrays))

    def _if_level_with(self, heads: Sequence[Head]) -> MovieTable | None:
        held = self._held
        return (
            held
            if held and all(head.finished_step <= step for head, step in zip(heads, held.steps, strict=True))
            else None
        )

    def _by_changes(self, heads: Sequence[Head]) -> MovieTable | None:
        if self._held and (changes := read_changes(self._tables, self._held.steps, self._steps(heads))):
            counts, days, movies, user_groups = changes
            return self._hold(
                self._held.changed(self._steps(heads), counts, days, movies), self.histories.without(user_groups)
            )
        return None

    def _by_scan(self, heads: Sequence[Head]) -> MovieTable:
        """It may meet rows of later steps. The changes of those steps then say the same again."""
        tables = self._tables
        if self._held is None:
            fields = MovieFields(scan_movies(tables))
        else:
            known, table = self._held.steps, self._held
            is_edited = any(head.edited_step > step for head, step in zip(heads, known, strict=True))
            fields = table.fields.changed(scan_movies(tables) if is_edited else ())
        empty = MovieTable.without_votes(tables.generation, fields)
        return self._hold(
            empty.changed(self._steps(heads), dict(scan_counts(tables)), dict(scan_days(tables))), RecentHistories()
        )

    def _steps(self, heads: Sequence[Head]) -> list[int]:
        finished = [head.finished_step for head in heads]
        return list(map(max, self._held.steps, finished)) if self._held else finished

    def _hold(self, table: MovieTable, histories: RecentHistories) -> MovieTable:
        self.histories, self._held = histories, table
        return table
