"""Any ranking, from the movies in memory: filtered, over recent days, with exact ranks and a total."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from reelrank.domain.movies import Movie
from reelrank.domain.scale import MICRO
from reelrank.domain.standing import Segment
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.serving.catalogue.columns import Array
from reelrank.serving.catalogue.filter import NO_FILTER, AllOf, Filter, Term, all_of
from reelrank.serving.catalogue.movie_fields import MovieFields
from reelrank.serving.catalogue.movie_table import TRENDING_DAYS, MovieTable, SortBy
from reelrank.serving.catalogue.segment_votes import SegmentTable
from reelrank.serving.schema.movie_rows import ALL_GENRES
from reelrank.serving.schema.row_keys import HUNDREDTH, row_key

Number = TypeVar("Number", int, Array)
Order = Literal["best", "worst"]
Position = tuple[int, bytes]  # in a ranking: the score as a whole number, and then the last part of the key


class RankingQuery(NamedTuple):
    """`genre` is spelt as in the ranking keys."""

    genre: str = ALL_GENRES
    order: Order = "best"
    by: SortBy = "weighted"
    min_votes: int = 1
    days: int | None = None
    filter: Filter = NO_FILTER
    segment: Segment | None = None  # whose votes alone count; it goes with no days

    def filtered(self, wanted: Filter, fields: MovieFields) -> "RankingQuery":
        """A filter that asks only for a genre gives that genre's own ranking, which has keys in the store."""
        match wanted := all_of(self.filter, wanted):
            case AllOf([Term("genre", "=", [str(name)])]) if self.genre == ALL_GENRES:
                if len(spellings := fields.genre_spellings.get(name.casefold(), [])) == 1:
                    return self._replace(genre=spellings[0], filter=NO_FILTER)
        return self._replace(filter=wanted)

    @property
    def is_stored(self) -> bool:
        """Whether the store has a ranking in this order, of these movies, apart from `min_votes`."""
        is_of_all_votes = self.days is None and self.segment is None
        return self.by in ("weighted", "average") and is_of_all_votes and self.filter == NO_FILTER

    @property
    def recent_days(self) -> int | None:
        return self.days or (TRENDING_DAYS if self.by == "trending" else None)


class Entry(NamedTuple):
    """Its figures are exact to a millionth, and are of the query's days or segment."""

    rank: int
    movie: Movie
    votes: int
    average: float | None
    score: float
    position: Position


class MemoryRanking:
    def __init__(self, table: MovieTable | SegmentTable, query: RankingQuery, end: int | None = None) -> None:
        """The query's recent days are those before the day `end`, which is tomorrow unless given."""
        self._fields, self._query = table.fields, query
        end, days = end or tomorrow(), query.recent_days
        period = range(end - days, end) if days else None
        # A movie that nobody has rated can be new, but has no other score.
        min_votes = query.min_votes if query.by == "newest" else max(1, query.min_votes)
        self._ordering = table.ordering(query.by, period)
        self._passing = table.selection(query.by, period, query.genre, query.filter, min_votes)
        self.total = self._passing.total

    def entries(self, start: int, limit: int) -> list[Entry]:
        """`start` is how many to skip."""
        return self._entries_at(self._leading(start + limit)[start:], start + 1)

    def entries_among(self, is_kept: Array, limit: int) -> list[Entry]:
        """Of those that a mask of its first places keeps."""
        return self._entries_at(self._leading(len(is_kept))[is_kept][:limit], 1)

    def placed(self, count: int) -> Array:
        """The `key_in_memory` of each of the first so many."""
        found = self._leading(count)
        return key_in_memory(self._ordering.scores[found], self._ordering.places[found])

    def _leading(self, count: int) -> Array:
        return self._passing.leading(count, from_top=self._query.order == "best")

    def _entries_at(self, found: Array, first_rank: int) -> list[Entry]:
        ordering, by = self._ordering, self._query.by
        figures = ordering.places, ordering.counts, ordering.averages, ordering.scores
        columns = [each.take(found).tolist() for each in figures]
        entries = []
        for rank, (place, votes, average, key) in enumerate(zip(*columns, strict=True), first_rank):
            movie = self._fields.movies[place]
            score = key if by == "votes" else _year(movie) if by == "newest" else key / MICRO
            position = key, row_key(movie.key_id)
            entries.append(Entry(rank, movie, votes, average / MICRO if votes else None, score, position))
        return entries

    def count_through(self, position: Position) -> int:
        """How many come up to and with a movie at that position, which need not be there any more."""
        is_best, (score, key_id) = self._query.order == "best", position
        tie = (bisect_left if is_best else bisect_right)(self._fields.sorted_key_ids, key_id)
        cut = np.searchsorted(self._ordering.keys, score * len(self._fields.movies) + tie)
        below = int(np.searchsorted(self._passing.entries, np.int32(cut)))
        return self.total - below if is_best else below

    def ranks_of(self, movie_ids: Sequence[str]) -> dict[str, int]:
        """Of those that are in it."""
        known, places = self._fields.places, self._ordering.places.take(self._passing.entries)
        (is_asked := np.zeros(len(self._fields.movies), bool))[[known[one] for one in movie_ids if one in known]] = True
        found = np.flatnonzero(is_asked.take(places))
        ranks = self.total - found if self._query.order == "best" else found + 1
        movies = map(self._fields.movies.__getitem__, places[found].tolist())
        return {movie.movie_id: rank for movie, rank in zip(movies, ranks.tolist(), strict=True)}


def key_in_memory(score: Number, place: Number) -> Number:
    """What a ranking key says, as one number: the hundredth of a score, and which movie has it."""
    key: Number = score // HUNDREDTH << 32 | place
    return key


def tomorrow() -> int:
    return now_ms() // DAY_MS + 1


def _year(movie: Movie) -> int:
    return int(movie.release_date[:4]) if movie.release_date else movie.year or 0
