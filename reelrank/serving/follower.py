"""Keeps a generation's movies in memory in step with the store."""

import threading
import time
from collections.abc import Sequence
from functools import cached_property

from reelrank.serving.changes import read_changes
from reelrank.serving.generation import Head, Tables, read_aliases
from reelrank.serving.movie_fields import MovieFields
from reelrank.serving.movie_table import MovieTable
from reelrank.serving.rows import scan_histograms, scan_movies
from reelrank.serving.search import TitleIndex, TitleSearch
from reelrank.serving.timelines import scan_days

RECENT_SECONDS = 0.25


class Follower:
    """It loads on first use. After that, one read of the heads tells whether there is anything new."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._table_lock, self._index_lock = threading.Lock(), threading.Lock()
        self._held: tuple[Sequence[int], MovieTable] | None = None  # with each shard's last step in it
        self._asked_at = 0.0
        self.events_applied = 0  # since the batch, when the heads were last read
        self._search: tuple[MovieFields, TitleSearch] | None = None

    @cached_property
    def aliases(self) -> dict[str, str]:
        return read_aliases(self._tables)

    def table(self) -> MovieTable:
        """With every step that had been finished when this was called."""
        asked_at, heads = time.monotonic(), self._tables.heads()
        if (held := self._held) is None or any(
            head.finished_step > step for head, step in zip(heads, held[0], strict=True)
        ):
            with self._table_lock:
                self._held = held = self._brought_up_to(heads)
        self._asked_at, self.events_applied = asked_at, sum(head.tally.accepted for head in heads)
        return held[1]

    def recent(self) -> MovieTable:
        """It may lack the last `RECENT_SECONDS`, which spares most requests a call to the store."""
        held = self._held
        return held[1] if held and time.monotonic() < self._asked_at + RECENT_SECONDS else self.table()

    def title_search(self, table: MovieTable) -> TitleSearch:
        """The votes that order its matches are those of when it was first asked for."""
        with self._index_lock:
            fields = table.fields
            if self._search is None or self._search[0] is not fields:
                loaded = self._search[1].loaded if self._search else TitleIndex.of(fields.movies, table.counts.tolist())
                places = [fields.places[movie_id] for movie_id in fields.edited]
                edited = TitleIndex.of((fields.movies[place] for place in places), table.counts[places].tolist())
                self._search = fields, TitleSearch(loaded, edited, fields.edited)
            return self._search[1]

    def _brought_up_to(self, heads: Sequence[Head]) -> tuple[Sequence[int], MovieTable]:
        """A scan may meet rows of later steps. The changes of those steps then say the same again."""
        tables, finished = self._tables, [head.finished_step for head in heads]
        if self._held is None:
            fields = MovieFields(scan_movies(tables))
        else:
            known, table = self._held
            if (finished := list(map(max, known, finished))) == known:
                return self._held
            if changes := read_changes(tables, known, finished):
                return finished, table.changed(*changes)
            is_edited = any(head.edited_step > step for head, step in zip(heads, known, strict=True))
            fields = table.fields.changed(scan_movies(tables) if is_edited else ())
        empty = MovieTable.without_votes(tables.generation, fields)
        return finished, empty.changed(dict(scan_histograms(tables)), dict(scan_days(tables)))
