"""A generation's movies in memory with their votes, as arrays, for what no order of keys can answer quickly."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec.structs import astuple

from reelrank.domain.movies import Movie
from reelrank.domain.scale import MICRO
from reelrank.domain.scores import Scores, average_and_weighted
from reelrank.serving.catalogue.columns import Array
from reelrank.serving.catalogue.filter import NO_FILTER, Filter, terms_of
from reelrank.serving.catalogue.filter_mask import mask_of
from reelrank.serving.catalogue.memo import Memo
from reelrank.serving.catalogue.movie_fields import OVERVIEW_START, MovieFields
from reelrank.serving.schema.generation import Generation, RankBy
from reelrank.serving.schema.movie_rows import ALL_GENRES, Counts, Histogram
from reelrank.serving.schema.timelines import RECENT_DAYS, triples

SortBy = RankBy | Literal["votes", "trending", "newest"]

TRENDING_DAYS = 7
TRENDING_DAMPING = 10  # votes

_MOST_TIE_VOTES = 999  # movies of one release date are in order of their votes, up to so many
_MOST_ORDERS, _MOST_SELECTIONS, _MOST_EARLIER = 16, 64, 2
_MARGIN = 3  # a look at one end takes in so many times as many entries as should be enough
_NO_VOTES = Scores(0, 0, 0)
_END_OF_DAYS = 1 << 31


class RatedMovie(NamedTuple):
    movie: Movie
    histogram: Histogram
    scores: Scores | None  # None without votes


class Ordering(NamedTuple):
    """Places from the lowest score up, with its figures."""

    places: Array
    keys: Array  # the score and then the rank of the key id, as one number
    counts: Array
    averages: Array  # in millionths, as the scores of averages and of trending are
    scores: Array


class Selection:
    """Some of an ordering's entries. Their number and their first page need no pass over the whole ordering."""

    def __init__(self, places: Array, is_chosen: Array) -> None:
        """`places` are the ordering's. The mask has no other."""
        self._places, self._is_chosen = places, is_chosen
        self.total = int(np.count_nonzero(is_chosen))

    @property
    def nbytes(self) -> int:
        """At most."""
        return self._is_chosen.nbytes + 4 * self.total

    @cached_property
    def entries(self) -> Array:
        """From the lowest score up."""
        return np.flatnonzero(self._is_chosen.take(self._places)).astype(np.int32)

    def leading(self, count: int, *, from_top: bool) -> Array:
        """The first so many from that end."""
        size = len(self._places)
        if 2 * (reach := _MARGIN * count * size // max(self.total, 1)) < size and "entries" not in vars(self):
            start = size - reach if from_top else 0
            if len(found := start + np.flatnonzero(self._is_chosen.take(self._places[start : start + reach]))) >= count:
                return (found[::-1] if from_top else found)[:count]
        return (self.entries[::-1] if from_top else self.entries)[:count]


class MovieTable:
    """The fields and the counts at one moment. It never changes, so threads share it."""

    def __init__(
        self, generation: Generation, fields: MovieFields, figures: Array, days: Array, steps: list[int]
    ) -> None:
        self.generation, self.fields = generation, fields
        self.steps = steps  # each shard's last one that it has
        self._figures = figures  # for each place, its stored `Scores` and then its histogram
        self.counts, self._averages, self._weighted = figures[:, :3].T.astype(np.int64)
        self.histograms = figures[:, 3:]
        self._days = days  # rows of a place, a day, its votes and their steps
        self._orderings: dict[tuple[SortBy, range | None], Ordering] = {}
        self._remembered: Memo[Any] = Memo(_MOST_SELECTIONS)
        self._earlier: dict[int, MovieTable] = {}

    @classmethod
    def without_votes(cls, generation: Generation, fields: MovieFields) -> "MovieTable":
        figures = np.zeros((len(fields.movies), 3 + generation.scale.levels), np.int32)
        return cls(generation, fields, figures, np.empty((0, 4), np.uint32), [0] * generation.shards)

    def changed(
        self, steps: list[int], counts: Mapping[str, Counts], days: Mapping[str, bytes], movies: Iterable[Movie] = ()
    ) -> "MovieTable":
        fields = self.fields.changed(movies)
        figures = np.pad(self._figures, ((0, len(fields.movies) - len(self._figures)), (0, 0)))
        if known := {fields.places[key]: own for key, own in counts.items() if key in fields.places}:
            figures[list(known)] = [(*astuple(own.scores or _NO_VOTES), *own.histogram) for own in known.values()]
        rows = {fields.places[key]: row for key, row in days.items() if key in fields.places}
        places = np.array(list(rows), np.uint32)
        added = np.column_stack(
            [places.repeat([len(row) // 12 for row in rows.values()]), triples(b"".join(rows.values()))]
        )
        kept = self._days[~np.isin(self._days[:, 0], places)]
        return MovieTable(self.generation, fields, figures, np.concatenate([kept, added]), steps)

    def before(self, day: int) -> "MovieTable":
        """Without the votes of that recent day and later. It is for rankings, and has no histograms."""
        if (found := self._earlier.get(day)) is None:
            scale, prior = self.generation.scale, self.generation.prior
            later_counts, later_steps = self.of_days(range(day, _END_OF_DAYS))
            counts = self.counts - later_counts
            steps = self.histograms @ np.arange(scale.levels) - later_steps
            figures = np.column_stack([counts, *average_and_weighted(np.maximum(counts, 1), steps, scale, prior)])
            found = MovieTable(self.generation, self.fields, figures, self._days, self.steps)
            self._earlier = dict([*self._earlier.items(), (day, found)][-_MOST_EARLIER:])
        return found

    def rated(self, movie_id: str) -> RatedMovie | None:
        """Its overview may be cut short."""
        if (place := self.fields.places.get(movie_id)) is None:
            return None
        count, average, weighted, *histogram = self._figures[place].tolist()
        return RatedMovie(self.fields.movies[place], histogram, Scores(count, average, weighted) if count else None)

    def in_full(self, movie_ids: Sequence[str]) -> list[RatedMovie] | None:
        """None unless it has all there is to know of each of them, and they are listed."""
        found = []
        for rated in map(self.rated, dict.fromkeys(movie_ids)):
            if rated is None or not rated.movie.is_listed or len(rated.movie.overview or "") >= OVERVIEW_START:
                return None
            found.append(rated)
        return found

    def ordering(self, by: SortBy, days: range | None) -> Ordering:
        """Of the votes of those days since 1970, or of all. Trending needs days."""
        if (found := self._orderings.get((by, days))) is None:
            counts, averages, weighted = self.counts, self._averages, self._weighted
            if days is not None:
                counts, steps = self.of_days(days)
                scale, prior = self.generation.scale, self.generation.prior
                averages, weighted = average_and_weighted(np.maximum(counts, 1), steps, scale, prior)
            score = self._trending(counts, days) if by == "trending" and days else weighted
            found = self.in_order(by, np.arange(len(counts)), counts, averages, score)
            self._orderings = dict([*self._orderings.items(), ((by, days), found)][-_MOST_ORDERS:])
        return found

    def in_order(self, by: SortBy, places: Array, counts: Array, averages: Array, scores: Array) -> Ordering:
        """Of the movies at those places, which have those figures. `scores` are weighted, or of trending."""
        if by == "newest":
            release_days = self.fields.release_days[places]
            scores = release_days * (_MOST_TIE_VOTES + 1) + np.minimum(counts, _MOST_TIE_VOTES)
        else:
            scores = {"average": averages, "votes": counts}.get(by, scores)
        order = np.argsort(keys := scores * len(self.counts) + self.fields.key_ranks[places])
        if by == "newest":
            order = order[release_days[order] > 0]
        return Ordering(places[order], keys[order], counts[order], averages[order], scores[order])

    def passing(self, wanted: Filter, *, of_any_type: bool = False) -> Array:
        """A mask of the listed movies that pass, not to be changed. Raises `BadFilter`.

        They are of the type `movie`, unless the filter names `type`. Without a filter it is `is_ranked` itself.
        """
        names = {term.name for term in terms_of(wanted)}
        is_open = self.fields.is_listed if of_any_type or "type" in names else self.fields.is_ranked
        if wanted == NO_FILTER:
            return is_open
        figures = {"votes": self.counts} | ({"average": self._known_averages} if "average" in names else {})
        passes = mask_of(wanted, self.fields, figures)
        passes &= is_open
        return passes

    @cached_property
    def _known_averages(self) -> Array:
        return np.where(self.counts > 0, self._averages / MICRO, np.nan)

    def selection(self, by: SortBy, days: range | None, genre: str, wanted: Filter, min_votes: int) -> Selection:
        found: Selection | None = self._remembered.get(key := (by, days, min_votes, genre, wanted))
        if found is None:
            ordering = self.ordering(by, days)
            if (votes := self._remembered.get((by, days))) is None:
                votes = self._remembered.keep((by, days), self.votes_by_place(ordering))
            found = self.narrowed(ordering, votes >= min_votes, genre, wanted)
            self._remembered.keep(key, found)
        return found

    def votes_by_place(self, ordering: Ordering) -> Array:
        """-1 for a movie that is not in it."""
        (votes := np.full(len(self.counts), -1, np.int32))[ordering.places] = ordering.counts
        return votes

    def narrowed(self, ordering: Ordering, is_chosen: Array, genre: str, wanted: Filter) -> Selection:
        """Those of the mask that are of the genre as it is spelt, and pass the filter. It changes the mask."""
        if genre != ALL_GENRES:
            is_of_genre = np.zeros(len(self.counts), bool)
            is_of_genre[self.fields.columns["genre"]["list"].holding(genre)] = True
            is_chosen &= is_of_genre
        is_chosen &= self.passing(wanted)
        return Selection(ordering.places, is_chosen)

    def of_days(self, days: range) -> tuple[Array, Array]:
        """Each movie's votes, and the sum of their steps."""
        rows = self._days[(self._days[:, 1] >= days.start) & (self._days[:, 1] < days.stop)]
        counts, steps = (np.bincount(rows[:, 0], rows[:, column], len(self.counts)) for column in (2, 3))
        return counts.astype(np.int64), steps.astype(np.int64)

    def _trending(self, counts: Array, days: range) -> Array:
        """The votes, over the damping plus as many as the earlier of the recent days would lead one to expect."""
        earlier = range(days.stop - RECENT_DAYS, days.start)
        length = max(1, len(earlier))
        expected = self.of_days(earlier)[0] * len(days) + TRENDING_DAMPING * length  # both are times `length`
        scores: Array = counts * length * MICRO // expected
        return scores
