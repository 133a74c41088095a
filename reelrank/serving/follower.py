"""Keeps a generation's movies in memory in step with the store."""

import threading
from collections.abc import Sequence

from reelrank.serving.changes import read_changes
from reelrank.serving.generation import Tables
from reelrank.serving.movie_table import MovieFields, MovieTable
from reelrank.serving.rows import placeholder, scan_histograms, scan_movies
from reelrank.serving.search import TitleIndex


class Follower:
    """It loads on first use. After that, one read of the heads tells whether there is anything new."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._table_lock, self._index_lock = threading.Lock(), threading.Lock()
        self._held: tuple[Sequence[int], MovieTable] | None = None  # with each shard's last step in it
        self._index: TitleIndex | None = None

    def table(self) -> MovieTable:
        """With every step that had been finished when this was called."""
        finished = [head.finished_step for head in self._tables.heads()]
        if (held := self._held) is None or any(map(int.__gt__, finished, held[0])):
            with self._table_lock:
                self._held = held = self._brought_up_to(finished)
        return held[1]

    def title_index(self) -> TitleIndex:
        """Its titles, and the votes that order its matches, are those of when it was first asked for."""
        with self._index_lock:
            if self._index is None:
                table = self.table()
                self._index = TitleIndex.of(table.fields.movies, table.counts.tolist())
            return self._index

    def _brought_up_to(self, finished: Sequence[int]) -> tuple[Sequence[int], MovieTable]:
        """A scan may meet rows of later steps. The changes of those steps then say the same again."""
        tables, generation = self._tables, self._tables.generation
        if self._held is None:
            fields, new_items = MovieFields(scan_movies(tables)), []
        else:
            known, table = self._held
            if (finished := list(map(max, known, finished))) == known:
                return self._held
            if changes := read_changes(tables, known, finished):
                return finished, table.changed(changes[0], map(placeholder, changes[1]))
            fields, new_items = table.fields, [] if generation.has_catalogue else list(scan_movies(tables))
        return finished, MovieTable.without_votes(generation, fields).changed(dict(scan_histograms(tables)), new_items)
