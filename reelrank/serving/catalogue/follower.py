"""Keeps a generation's movies in memory in step with its shards' heads."""

import threading
from collections.abc import Sequence
from pathlib import Path

from reelrank.domain.profiles import SEGMENT_MIN_VOTES
from reelrank.serving.catalogue.mapped_arrays import shared_arrays
from reelrank.serving.catalogue.movie_fields import MovieFields
from reelrank.serving.catalogue.movie_table import MovieTable
from reelrank.serving.catalogue.segment_votes import SegmentFollower
from reelrank.serving.catalogue.title_index import TitleIndex
from reelrank.serving.catalogue.title_search import TitleSearch
from reelrank.serving.schema.generation import Head, Tables
from reelrank.serving.schema.movie_rows import scan_counts, scan_movies
from reelrank.serving.schema.step_changes import read_changes
from reelrank.serving.schema.timelines import scan_days

SHARED_TITLES = 20_000  # from so many movies on, a host's workers share one index of titles, in files
_STEP_SECONDS = 0.05  # ample for another thread to read what some steps changed


class Follower:
    """It loads on first use, and after that reads only what the steps have changed."""

    def __init__(
        self, tables: Tables, index_folder: Path | None = None, segment_min_votes: int = SEGMENT_MIN_VOTES
    ) -> None:
        self.tables, self._index_folder = tables, index_folder
        self.segments = SegmentFollower(tables, segment_min_votes)
        self._table_lock, self._index_lock = threading.Lock(), threading.Lock()
        self._held: MovieTable | None = None
        self._is_scanning = False
        self._search: TitleSearch | None = None

    def table(self, heads: Sequence[Head]) -> MovieTable:
        """With at least the steps that those heads have finished."""
        if (table := self._if_level_with(heads)) is None:
            with self._table_lock:
                table = self._if_level_with(heads) or self._by_changes(heads)
                try:
                    self._is_scanning = table is None
                    self._held = table = table or self._by_scan(heads)
                finally:
                    self._is_scanning = False
        return table

    def table_if_near(self, heads: Sequence[Head]) -> MovieTable | None:
        """Likewise, unless it would have to scan the store, or wait for a thread that is doing so."""
        table = self._if_level_with(heads)
        if table is None and not self._is_scanning and self._table_lock.acquire(timeout=_STEP_SECONDS):
            try:
                table = self._if_level_with(heads) or self._by_changes(heads)
                self._held = table or self._held
            finally:
                self._table_lock.release()
        return table

    def fields(self, heads: Sequence[Head]) -> MovieFields:
        """It waits for no step that brought only votes."""
        held = self._held
        return (held if held and not _is_edited_since(held, heads) else self.table(heads)).fields

    def title_search(self, table: MovieTable) -> TitleSearch:
        """The votes that order its matches are those of when it was first asked for."""
        with self._index_lock:
            fields = table.fields
            if self._search is None or self._search.fields is not fields:
                loaded = self._search.loaded if self._search else self._whole_index(table).placed(fields.places)
                places = [fields.places[movie_id] for movie_id in fields.edited]
                edited = TitleIndex.of((fields.movies[place] for place in places), table.counts[places].tolist())
                self._search = TitleSearch(loaded, edited.placed(fields.places), fields)
            return self._search

    def _whole_index(self, table: MovieTable) -> TitleIndex:
        movies, votes = table.fields.movies, table.counts.tolist()
        if self._index_folder is None or len(movies) < SHARED_TITLES:
            return TitleIndex.of(movies, votes)
        name = f"{self.tables.generation.id}-{TitleIndex.fingerprint(movies)}"
        return TitleIndex(shared_arrays(self._index_folder, name, lambda: TitleIndex.of(movies, votes).arrays))

    def _if_level_with(self, heads: Sequence[Head]) -> MovieTable | None:
        held = self._held
        return held if held and held.steps == _steps(held, heads) else None

    def _by_changes(self, heads: Sequence[Head]) -> MovieTable | None:
        if (held := self._held) and (changes := read_changes(self.tables, held.steps, steps := _steps(held, heads))):
            return held.changed(steps, *changes)
        return None

    def _by_scan(self, heads: Sequence[Head]) -> MovieTable:
        """It may meet rows of later steps. The changes of those steps then say the same again."""
        tables, held = self.tables, self._held
        if held is None:
            fields = MovieFields(scan_movies(tables))
        else:
            fields = held.fields.changed(scan_movies(tables) if _is_edited_since(held, heads) else ())
        empty = MovieTable.without_votes(tables.generation, fields)
        return empty.changed(_steps(held or empty, heads), dict(scan_counts(tables)), dict(scan_days(tables)))


def _steps(table: MovieTable, heads: Sequence[Head]) -> list[int]:
    return [max(step, head.finished_step) for step, head in zip(table.steps, heads, strict=True)]


def _is_edited_since(table: MovieTable, heads: Sequence[Head]) -> bool:
    return any(head.edited_step > step for step, head in zip(table.steps, heads, strict=True))
