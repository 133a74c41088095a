"""The movies' votes by segment in memory, for rankings. Those of small segments never enter it."""

import threading
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from reelrank.domain.errors import InvalidValue
from reelrank.domain.scores import average_and_weighted
from reelrank.domain.standing import Segment
from reelrank.serving.catalogue.columns import Array
from reelrank.serving.catalogue.filter import Filter
from reelrank.serving.catalogue.memo import Memo
from reelrank.serving.catalogue.movie_table import MovieTable, Ordering, Selection, SortBy
from reelrank.serving.schema.breakdowns import Breakdown, read_breakdowns, scan_breakdowns
from reelrank.serving.schema.generation import Tables
from reelrank.serving.schema.step_changes import read_changes

Cells = Mapping[Segment, Array]  # each has rows of a movie's place, its votes, and the sum of their steps

_REMEMBERED_BYTES = 40 << 20  # of orderings and selections
_BYTES_OF_AN_ENTRY = 1000
_NO_CELLS = np.empty((0, 3), np.uint32)


def without_small(breakdown: Breakdown, min_votes: int) -> Breakdown:
    """Whatever is served by segment has been through this."""
    return {segment: histogram for segment, histogram in breakdown.items() if sum(histogram) >= min_votes}


class SegmentVotes(NamedTuple):
    """As of one `MovieTable`. It never changes, so threads share it."""

    table: MovieTable
    cells: Cells
    remembered: Memo[Any]


class SegmentTable:
    """What a ranking needs of a `MovieTable`, for the movies that have enough votes in one segment."""

    def __init__(self, votes: SegmentVotes, segment: Segment) -> None:
        self.generation, self.fields = votes.table.generation, votes.table.fields
        self._votes, self._segment = votes, segment

    def ordering(self, by: SortBy, days: range | None) -> Ordering:
        if days is not None:
            raise InvalidValue(
                "segment", "does not go with recent days: two such rankings would give single votes away"
            )
        found: Ordering | None = self._votes.remembered.get(key := (self._segment, by))
        if found is None:
            places, counts, steps = self._votes.cells.get(self._segment, _NO_CELLS).T.astype(np.int64)
            averages, weighted = average_and_weighted(counts, steps, self.generation.scale, self.generation.prior)
            places, keys, *figures = self._votes.table.in_order(by, places, counts, averages, weighted)
            found = Ordering(places.astype(np.int32), keys, *(column.astype(np.int32) for column in figures))
            self._votes.remembered.keep(key, found, _BYTES_OF_AN_ENTRY + sum(column.nbytes for column in found))
        return found

    def selection(self, by: SortBy, days: range | None, genre: str, wanted: Filter, min_votes: int) -> Selection:
        found: Selection | None = self._votes.remembered.get(key := (self._segment, by, genre, wanted, min_votes))
        if found is None:
            table, ordering = self._votes.table, self.ordering(by, days)
            found = table.narrowed(ordering, table.votes_by_place(ordering) >= min_votes, genre, wanted)
            self._votes.remembered.keep(key, found, _BYTES_OF_AN_ENTRY + found.nbytes)
        return found


class SegmentFollower:
    """It loads on first use, and after that reads only the movies that the steps have changed."""

    def __init__(self, tables: Tables, min_votes: int) -> None:
        self._tables, self.min_votes = tables, min_votes
        self._lock = threading.Lock()
        self._held: SegmentVotes | None = None

    def votes(self, table: MovieTable) -> SegmentVotes:
        """As of that table, or of a later one."""
        if (held := self._held) is None or held.table.steps < table.steps:
            with self._lock:
                if (held := self._held) is None or held.table.steps < table.steps:
                    self._held = held = SegmentVotes(table, self._cells(held, table), Memo(_REMEMBERED_BYTES))
        return held

    def _cells(self, held: SegmentVotes | None, table: MovieTable) -> Cells:
        tables, places = self._tables, table.fields.places
        if not tables.generation.segmenting.fields:
            return {}
        if not (held and (changes := read_changes(tables, held.table.steps, table.steps))):
            return self._read(lambda field: scan_breakdowns(tables, field), places)
        movie_ids = [movie_id for movie_id in changes[0] if movie_id in places]
        new = self._read(lambda field: read_breakdowns(tables, field, movie_ids).items(), places)
        (is_kept := np.ones(len(places), bool))[[places[movie_id] for movie_id in movie_ids]] = False
        kept = {segment: cells.compress(is_kept.take(cells[:, 0]), axis=0) for segment, cells in held.cells.items()}
        joined = kept | {segment: np.concatenate([kept.get(segment, _NO_CELLS), own]) for segment, own in new.items()}
        return {segment: cells for segment, cells in joined.items() if len(cells)}

    def _read(self, rows: Callable[[str], Iterable[tuple[str, Breakdown]]], places: Mapping[str, int]) -> Cells:
        found: defaultdict[Segment, array[int]] = defaultdict(lambda: array("I"))
        steps = range(self._tables.generation.scale.levels)
        for field in self._tables.generation.segmenting.fields:
            for movie_id, breakdown in rows(field):
                if (place := places.get(movie_id)) is not None:
                    for value, histogram in without_small(breakdown, self.min_votes).items():
                        found[field, value].extend((place, sum(histogram), sum(map(mul, histogram, steps))))
        return {segment: np.array(cells, np.uint32).reshape(-1, 3) for segment, cells in found.items()}
