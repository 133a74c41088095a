"""Whether a person would believe a model's lists. Made-up users of plain tastes ask for many, and each is checked."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.sparse import csr_array

from reelrank.domain.movies import Movie
from reelrank.domain.titles import normalise
from reelrank.features.recommend.fitting.data import TrainingData
from reelrank.features.recommend.fitting.metrics import BEST_KNOWN, DEPTH, LIKES, list_for, made_up
from reelrank.features.recommend.inputs.descriptions import Descriptions, genre_table
from reelrank.features.recommend.inputs.history import Array
from reelrank.features.recommend.models.base import Model
from reelrank.features.recommend.models.similar import shortlist

_USERS_PER_GENRE, _MOST_SERIES, _MOST_PAIRS, _MOVIES = 4, 40, 60, 200
_ONE_STAR = 1 / 9
_WELL_KNOWN = 0.1  # the share of the seen movies that are not little known
_COMMON = 1 / 8  # of the catalogue
_CLOSEST = 50  # by their viewers
_SHORT_WORD = 3  # letters


class Probes:
    """Each method gives a value for each of its cases."""

    def __init__(self, model: Model, data: TrainingData, seed: int = 0) -> None:
        self._model, self._data, self._random = model, data, np.random.default_rng(seed)
        self._size = len(data.items) if model.lists_catalogue else data.known
        self._descriptions = Descriptions([Movie(i.movie_id, i.title, i.year, [*i.genres]) for i in data.items])
        self._series = self._descriptions.series
        self._table = genre_table([item.genres for item in data.items])
        self._likes = np.bincount(data.entries.items, data.entries.strengths, len(data.items))
        self._by_fame = np.argsort(-data.viewers, kind="stable")[: np.count_nonzero(data.viewers)]
        self._little_known = self._by_fame[int(_WELL_KNOWN * len(self._by_fame)) :]

    def all(self) -> dict[str, Array]:
        (first, hits), (chance_words, series_first) = self.little_known(), self.similar()
        return {
            "disliked_series": self.disliked_series(),
            "narrow_taste": self.narrow_tastes(),
            "little_known_first": first,
            "little_known_hits": hits,
            "loose_reasons": self.loose_reasons(),
            "chance_words": chance_words,
            "series_first": series_first,
        }

    def disliked_series(self) -> Array:
        """Whether a series is listed for a fan of its genre who gave one star to its best-known part."""
        _, firsts, sizes = np.unique(self._series[self._by_fame], return_index=True, return_counts=True)
        found = []
        for part in self._by_fame[np.sort(firsts[sizes > 1])[:_MOST_SERIES]]:
            is_part = self._series == self._series[part]
            liked = self._favourites(self._table[:, self._table[part]].any(axis=1) & ~is_part)
            found.append(is_part[self._list(liked, [part])].any())
        return np.array(found)

    def narrow_tastes(self) -> Array:
        """For a fan of movies that have two certain genres: the share of their first 10 that have both."""
        pairs = (one & other for one, other in combinations(self._table.T, 2))
        masks = [has_both for has_both in pairs if has_both[self._by_fame].sum() >= DEPTH + LIKES]
        chosen = (masks[one] for one in self._random.permutation(len(masks))[:_MOST_PAIRS])
        return np.array([has_both[self._list(self._favourites(has_both))[:10]].mean() for has_both in chosen])

    def little_known(self) -> tuple[Array, Array]:
        """For a fan of a genre's little-known movies: whether it comes first, and how many of the top 20 they get."""
        hits, firsts, counts = np.argsort(-self._likes, kind="stable")[:DEPTH], [], []
        for has_genre in self._table.T.repeat(_USERS_PER_GENRE, axis=0):
            if len(own := self._little_known[has_genre[self._little_known]]) >= DEPTH + LIKES:
                listed = self._list(self._random.choice(own, LIKES, replace=False))
                firsts.append(has_genre[listed[0]])
                counts.append(np.isin(listed, hits).sum())
        return np.array(firsts), np.array(counts)

    def loose_reasons(self) -> Array:
        """Whether a reason has only common genres in common with its movie: no series, and not its viewers."""
        data, found = self._data, []
        cells = data.viewers[data.entries.items] ** -0.5, (data.entries.items, data.users)
        viewers = csr_array(cells, shape=(len(data.items), data.users[-1] + 1))
        for has_genre in self._table.T:
            liked = self._favourites(has_genre)
            if not len(liked := liked[liked < self._size]):
                continue
            listed, shared = self._list(liked), (viewers @ viewers[liked].T).toarray().T
            influence = self._model.influence(made_up(data, liked), np.arange(len(liked)), listed)
            for item, pulls in zip(listed, influence.T, strict=True):
                if pulls.max() > 0:
                    reason, by_viewers = liked[pulls.argmax()], shared[pulls.argmax()]
                    is_common = self._table[:, self._table[item] & self._table[reason]].all(axis=1).mean() > _COMMON
                    is_far = np.count_nonzero(by_viewers >= by_viewers[item]) > _CLOSEST
                    found.append(is_common and is_far and self._series[item] != self._series[reason])
        return np.array(found)

    def similar(self) -> tuple[Array, Array]:
        """Whether a little-known movie's closest just shares a word of its title, and a part's is of its series."""
        words, parts = [], []
        for item in self._random.permutation(self._little_known)[:_MOVIES]:
            closest = self._closest(item)
            own, other = (set(normalise(self._data.items[one].title).split()) for one in (item, closest))
            shares_word = any(len(word) > _SHORT_WORD for word in own & other)
            words.append(shares_word and self._series[closest] != self._series[item])
        for item in self._random.permutation(np.flatnonzero(np.bincount(self._series)[self._series] > 1))[:_MOVIES]:
            parts.append(self._series[self._closest(item)] == self._series[item])
        return np.array(words), np.array(parts)

    def _closest(self, item: int) -> int:
        by_fans = self._model.likeness(item) if item < self._size else None
        by_fans = None if by_fans is None else np.pad(by_fans, (0, len(self._likes) - len(by_fans)))
        near = shortlist(item, self._descriptions, self._likes[item], by_fans, np.ones(len(self._likes), bool), 1)
        return next(iter(near.closest(self._likes, 1)), item)

    def _favourites(self, is_fit: Array) -> Array:
        return self._random.permutation(self._by_fame[is_fit[self._by_fame]][:BEST_KNOWN])[:LIKES]

    def _list(self, liked: Array, hated: Sequence[int] = ()) -> Array:
        return list_for(self._model, self._data, made_up(self._data, liked, hated, _ONE_STAR))
