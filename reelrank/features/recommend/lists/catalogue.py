"""The movies in memory, as a recommender asks of them: what may be listed, and what is popular or taking off."""

import threading
from collections.abc import Collection
from functools import cached_property
from itertools import islice, repeat

import numpy as np

from reelrank.domain.movies import Movie
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.domain.votes import are_present
from reelrank.features.recommend.inputs.descriptions import Descriptions
from reelrank.features.recommend.inputs.history import Array, Entries, strengths_of
from reelrank.features.recommend.models.ratings import Votes
from reelrank.features.recommend.models.similar import Shortlist
from reelrank.serving.catalogue.filter import Filter
from reelrank.serving.catalogue.memo import Memo
from reelrank.serving.catalogue.movie_fields import MovieFields
from reelrank.serving.catalogue.movie_table import TRENDING_DAMPING, MovieTable
from reelrank.serving.queries import LiveView
from reelrank.serving.schema.user_rows import Layers, Pack

_WATCHERS = 2000
_LONG_PACK, _REMEMBERED_PACKS = 2000, 200  # looking up so many ids costs more than making the list
_REMEMBERED_SHORTLISTS = 10_000
_TRENDING_DAYS = 2  # today and yesterday
_TRENDING_LIKES, _TRENDING_RISE = 5, 3  # it takes so many, and so many times as many as usual


NO_ENTRIES = Entries(np.empty(0, np.int64), np.empty(0, np.int64))


class Standings:
    """The movies' votes at one step of the stream. Each array is by place."""

    def __init__(self, fields: MovieFields, votes: Array, levels: Array, scores: Array, trending: Array) -> None:
        self._fields, self.votes, self.scores = fields, votes, scores
        self._levels = levels  # the sum of those votes' places on the scale
        self.trending = trending  # the places of those that are taking off, best first

    @cached_property
    def for_predictions(self) -> Votes:
        return Votes(self.votes, self._levels)

    @cached_property
    def popular(self) -> Array:
        """The places of the listed movies, best first."""
        order = np.argsort(-self.scores, kind="stable")
        listed: Array = order[self._fields.is_listed[order]]
        return listed

    @cached_property
    def popular_ranked(self) -> Array:
        """Of those, the ones that pass when there is no filter."""
        ranked: Array = self.popular[self._fields.is_ranked[self.popular]]
        return ranked


class Catalogue:
    def __init__(self, view: LiveView, fields: MovieFields, earlier: "Catalogue | None" = None) -> None:
        self.generation, self.fields = view.generation, fields
        self.movie_ids, self.places = list(fields.places), fields.places
        self.shortlists = Memo[tuple[str, Shortlist]](_REMEMBERED_SHORTLISTS)
        self._pack_places = Memo[Array](_REMEMBERED_PACKS)
        self._descriptions: Descriptions | None = earlier._descriptions if earlier else None
        self._is_described, self._describing = False, threading.Lock()
        self._table: MovieTable  # what the standings are of, on the day `_counted`
        self._counted: int | None = None
        self._watched: tuple[int, Array] | None = None
        self._counting = threading.Lock()
        self.refresh(view)  # now, in case the store goes down

    def movie(self, movie_id: str) -> Movie:
        return self.fields.movies[self.places[movie_id]]

    def refresh(self, view: LiveView) -> None:
        """No list waits for a worker that is far behind the stream: it has the standings of the last step seen."""
        with self._counting:
            table = view.follower.table_if_near(view.heads) if self._counted else view.table()
            if table and ((today := now_ms() // DAY_MS) != self._counted or table is not self._table):
                self.standings, self._table, self._counted = self._count(view, table, today), table, today

    def descriptions(self) -> Descriptions:
        with self._describing:
            if self._descriptions is None or not self._is_described:
                self._descriptions, self._is_described = Descriptions(self.fields.movies, self._descriptions), True
            return self._descriptions

    def entries(self, layers: Layers) -> Entries:
        """Without removals, and without movies that are not here."""
        packs, live = layers
        if not (packs or live):
            return NO_ENTRIES
        entries = Entries(self._places_of(live), np.fromiter(live.values(), np.int64, len(live)))
        if packs:
            places, versions = [self._places_in(pack) for pack in packs], [pack.versions for pack in packs]
            entries = Entries(np.concatenate(places), np.concatenate(versions)).overlaid(entries)
        return entries.part((entries.places >= 0) & are_present(entries.versions))

    def passing(self, wanted: Filter, dismissed: Array = NO_ENTRIES.places) -> Array:
        """`MovieTable.passing`, less what a user has dismissed. It needs no store."""
        passes = self._table.passing(wanted)
        if len(passes) == len(self.movie_ids) and not len(dismissed):
            return passes
        passes = passes[: len(self.movie_ids)].copy()  # the table may have newer movies
        passes[dismissed] = False
        return passes

    def popular(self, passes: Array, left_out: Array, count: int) -> list[tuple[str, float]]:
        """Ids and scores, best first. `left_out` are places."""
        scores, order = (standings := self.standings).scores, standings.popular
        passing = standings.popular_ranked if passes is self.fields.is_ranked else order[passes[order]]
        leading = passing[: count + len(left_out)]
        places = leading[np.isin(leading, left_out, invert=True)][:count].tolist()
        return [(self.movie_ids[place], float(scores[place])) for place in places]

    def _places_of(self, movie_ids: Collection[str]) -> Array:
        return np.fromiter(map(self.places.get, movie_ids, repeat(-1)), np.int64, len(movie_ids))

    def _places_in(self, pack: Pack) -> Array:
        if len(pack.versions) < _LONG_PACK:
            return self._places_of(pack.movie_ids())
        if (places := self._pack_places.get(key := hash(pack.movie_lines))) is None:
            places = self._pack_places.keep(key, self._places_of(pack.movie_ids()))
        return places

    def _count(self, view: LiveView, table: MovieTable, today: int) -> Standings:
        size = len(self.movie_ids)
        steps = np.linspace(0, 1, self.generation.scale.levels)
        levels, scores = np.array([steps, strengths_of(steps)]) @ table.histograms[:size].T
        if not table.counts.any():
            scores += self._watches(view)
        trending = _taking_off(table, today + 1)
        return Standings(self.fields, table.counts[:size], levels, scores, trending[trending < size])

    def _watches(self, view: LiveView) -> Array:
        """The store counts none, so some users stand for all. They are read again whenever the events have doubled."""
        doublings = view.tally().accepted.bit_length()
        if self._watched is None or self._watched[0] < doublings:
            watches = np.zeros(len(self.movie_ids))
            for user in islice(view.all_users(), _WATCHERS):
                watches[self.entries(view.sections(user)["watches"]).places] += 1
            self._watched = doublings, watches
        return self._watched[1]


def _taking_off(table: MovieTable, tomorrow: int) -> Array:
    """Those with many more likes of late than their share of all votes would lead one to expect."""
    votes, steps = table.of_days(range(tomorrow - _TRENDING_DAYS, tomorrow))
    likes = 2 * steps / (table.generation.scale.levels - 1) - votes  # a low rating takes one away
    expected = likes.clip(0).sum() * table.counts / max(table.counts.sum(), 1)
    places = np.flatnonzero((likes >= _TRENDING_LIKES) & (likes >= _TRENDING_RISE * expected))
    return places[np.argsort(-likes[places] / (expected[places] + TRENDING_DAMPING), kind="stable")]
