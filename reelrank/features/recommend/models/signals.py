"""The first stage of the blend: it picks candidates, and says all that it knows about each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reelrank.features.recommend.inputs.history import Array, History
from reelrank.features.recommend.models.base import Arrays, best
from reelrank.features.recommend.models.neighbours import Neighbours

CANDIDATES = 150
HISTORY_SIZES = 1, 4, 16, 64, 256  # `next_likes` has a row for each

# The features, each with 1 if more of it may never lower a score. The first are the columns of the array `traits`.
TRAITS = {
    **dict.fromkeys(("hottest", "hot", "warm", "trend", "likes", "recent_views", "liked_share", "surplus"), 1),
    **dict.fromkeys(("rise", "votes_age", "first_vote_age", "fame", "years_old"), 0),
}
_PULLS = "ease_long", "ease_short", "sequel_short", "sequel_latest"
FEATURES = {
    **TRAITS,
    **dict.fromkeys([f"relative_{pull}" for pull in _PULLS], 1),
    **dict.fromkeys(("ease_long", "sequel_short", "first_stage", "next_likes"), 1),
    **dict.fromkeys(("genres_long", "genres_short", "year_fit"), 1),
    **dict.fromkeys(("same_series", "same_kind", "factors", "audience"), 1),
    **dict.fromkeys(("fame_fit", "history_size", "staleness", "pace"), 0),
}

# How many of a user's newest entries each view of their taste takes, and the age at which one counts half.
LONG, PROFILE, _SHORT, _LATEST = (150, 30.0), (40, 10.0), (40, 3.0), (6, 0.7)
_TREND, _SURPLUS, _FAME, _YEARS_OLD = map(list(TRAITS).index, ("trend", "surplus", "fame", "years_old"))
_TRENDING_CANDIDATES = 30
_GENRE_CANDIDATES = 25
_LOOKED_AT = 400  # of the first movies in an order that is the same for everyone


class Candidates(NamedTuple):
    items: Array
    features: Array  # a row for each item
    guesses: Array  # a score for each that needs no training
    first_scores: Array  # of all items


class Signals:
    def __init__(self, arrays: Arrays) -> None:
        self.ease, self.sequel = Neighbours.stored(arrays, "ease"), Neighbours.stored(arrays, "sequel")
        self._series, self._kinds = arrays["series"], arrays["kinds"]
        self._factors, self._marks = arrays["factors"], arrays["marks"]
        self._audiences, self._audience_offsets = arrays["audiences"], arrays["audience_offsets"]
        self.paired = len(self.ease.targets)  # only the leading items have neighbours
        self.genres, self._usual_genres = arrays["genres"], arrays["usual_genres"]
        self._traits, self._next_likes = arrays["traits"], arrays["next_likes"]
        self._trend = self._traits[:, _TREND].copy()
        self._trained_ms, self._recent_ms = arrays["clock"].tolist()
        self._first_scores = 1.5 * self._trend / _typical(self._trend[: self.paired])
        self._trending = np.argsort(-self._trend, kind="stable")[:_LOOKED_AT]
        self._by_genre = [np.flatnonzero(column)[:_LOOKED_AT] for column in self.genres.T]

    def candidates(self, history: History, is_open: Array, genres: Array, also: Sequence[Array] = ()) -> Candidates:
        """`history` has no rating below the middle of the scale. Each of `genres` is sure to have some candidates."""
        size, ages, history = history.size, history.ages, history.part(slice(LONG[0]))
        weights, is_paired = history.weights, history.items < self.paired
        long, short, latest = (_votes(weights, ages, *view) for view in (LONG, _SHORT, _LATEST))
        sources, paired = history.items[is_paired], [own[is_paired[: len(own)]] for own in (long, short, latest)]
        pulls = np.array(
            [*self.ease.spread(sources, *paired[:2]), *self.sequel.spread(sources[: len(paired[1])], *paired[1:])],
            np.float32,
        )
        first_scores = self._first_scores.copy()
        first_scores[: self.paired] += pulls[1] / _typical(pulls[1]) + pulls[2] / _typical(pulls[2])
        items = np.unique(np.concatenate([*self._chosen(first_scores, is_open, genres), *also]))

        pulls = pulls.take(items, axis=1, mode="clip") * (items < self.paired)
        relative = pulls / (np.sqrt(np.square(pulls).sum(axis=1, keepdims=True) / max(len(items), 1)) + 1e-9)
        relative *= short.sum() / (_votes(np.ones_like(weights), ages, *_SHORT).sum() or 1)  # their mean weight
        traits, own_traits = self._traits[items], self._traits[history.items[: len(short)]]
        own_genres, shares = self.genres[history.items] - self._usual_genres, short / (short.sum() or 1)
        genre_fit = np.array([long @ own_genres, short @ own_genres[: len(short)]]) @ self.genres[items].T
        year_fit = (np.exp(-2 * np.abs(traits[:, _YEARS_OLD] - own_traits[:, _YEARS_OLD, None])) * shares[:, None]).sum(
            0
        )
        next_likes = self._next_likes[size_class(size), items]
        features = np.empty((len(FEATURES), len(items)), np.float32)
        features[:-3] = np.array(
            [
                *traits.T,
                *relative,
                *(pulls[0], pulls[2], first_scores[items], next_likes, *genre_fit, year_fit),
                short @ (self._series[history.items[: len(short)], None] == self._series[items]),
                short @ (self._kinds[history.items[: len(short)]] @ self._kinds[items].T) ** 3,
                *self._taste_fits(history.items, weights, ages, items),
                traits[:, _FAME] - shares @ own_traits[:, _FAME],
            ]
        )
        features[-3:] = np.array([size, *self._timing(history.times_ms)])[:, None]

        trust = np.log1p(min(size, 60)) / 4  # in their own taste, against that of the crowd
        personal = 0.2 * np.arcsinh(2 * relative[0]) + 0.25 * np.arcsinh(2 * relative[2])
        crowd = 0.4 * np.log((next_likes + 0.3) * self._trend[items])
        fit = 4 * traits[:, _SURPLUS] + 0.8 * year_fit + 1.2 * genre_fit[0]
        return Candidates(items, features.T, (0.3 + trust) * personal + (1 - 0.6 * trust) * crowd + fit, first_scores)

    def _chosen(self, first_scores: Array, is_open: Array, genres: Array) -> list[Array]:
        chosen = [
            best(first_scores, is_open, CANDIDATES),
            self._trending[is_open[self._trending]][:_TRENDING_CANDIDATES],
        ]
        for genre in genres[np.count_nonzero(self.genres[chosen[0]][:, genres], axis=0) < _GENRE_CANDIDATES]:
            own = self._by_genre[genre]
            chosen.append(own[best(first_scores[own], is_open[own], _GENRE_CANDIDATES)])
        return chosen

    def _taste_fits(self, seen: Array, weights: Array, ages: Array, items: Array) -> tuple[Array, Array]:
        """By the movies' factors, and by how like each one's audience the user is."""
        most, half_age = PROFILE
        direction = _votes(weights, ages, *PROFILE) @ self._factors[seen[:most]]
        shares = weights[:most] * freshness(ages[:most] + 1, half_age)
        profile = shares @ self._marks[seen[:most]] / (shares.sum() + 1)
        return self._factors[items] @ direction, self._audiences[items] @ profile + self._audience_offsets[items]

    def _timing(self, times_ms: Array) -> tuple[float, float]:
        """How old the trends are to this user, and how long their last few entries took."""
        staleness = max(0, times_ms[0] - self._trained_ms) / self._recent_ms if len(times_ms) else 0
        return staleness, times_ms[0] - times_ms[:6][-1] if len(times_ms) > 1 else -1


def size_class(entries: int) -> int:
    """Which of `HISTORY_SIZES` a history is nearest."""
    return int(np.searchsorted(HISTORY_SIZES[:-1], entries / 2))


def freshness(ages: Array, half_age: float) -> Array:
    return 1 / (1 + ages / half_age)


def _votes(weights: Array, ages: Array, entries: int, half_age: float) -> Array:
    """They are not scaled to a sum, so that high ratings pull harder than middling ones, and many harder than few."""
    fresh = freshness(ages[:entries], half_age)
    votes: Array = (weights[:entries] * fresh / (fresh.sum() + 0.5)).astype(np.float32)
    return votes


def _typical(scores: Array) -> float:
    return float(np.sqrt(scores @ scores / len(scores))) + 1e-9
