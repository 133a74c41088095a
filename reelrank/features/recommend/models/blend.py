"""The default model: boosted trees rank the candidates of EASE, of what users saw next, and of what is trending."""

from collections.abc import Callable, Sequence
from functools import partial
from types import ModuleType

import numpy as np

from reelrank.domain.errors import ReelrankError
from reelrank.features.recommend.inputs.descriptions import rarities
from reelrank.features.recommend.inputs.history import MIDDLE, Array, History
from reelrank.features.recommend.models.base import Arrays, Model, best, unseen
from reelrank.features.recommend.models.closeness import Taste, crowd_of
from reelrank.features.recommend.models.kinship import Kinship
from reelrank.features.recommend.models.ratings import RatingModel
from reelrank.features.recommend.models.signals import LONG, Candidates, Signals, freshness, size_class

# Scores are about log odds.
_GUESS_WEIGHT = 0.35  # beside the trees, which it steadies where they had few users to learn from
_RATING_WEIGHT, _BELOW_MIDDLE_WEIGHT = 3.0, 30.0  # of the predicted place on the scale
_RATINGS = 60  # the newest, from which that is predicted
_KIN_COST, _GENRE_COST = 6.0, 4.0

# For a narrow taste.
_CLOSE_CANDIDATES = 80
_FAME_WEIGHT = 0.3
_MORE_OF_RARE_GENRES, _MOST_SHARE = 0.8, 0.95

# For calibration.
_HALF_AGE = 30  # entries
_CHANCE = 1.5  # so many liked movies of a genre show no taste for it yet
_SLACK = 0.5  # movies


class Blend(Model):
    name = "blend"
    lists_catalogue = True

    def __init__(self, arrays: Arrays, ratings: RatingModel | None = None) -> None:
        super().__init__(arrays, ratings)
        self._signals, self._kinship = Signals(arrays), Kinship(arrays)
        self._trees = load_trees(arrays["trees"]) if "trees" in arrays else None
        self._points, self._fame = arrays["points"], np.log1p(arrays["users"])
        self._rarities = rarities(arrays["kinds"])
        self._crowds = [crowd_of(self._points, likes) for likes in arrays["next_likes"]]

    def can_use(self, history: History) -> bool:
        return bool(history.size)

    def candidates(self, history: History, is_open: Array, also: Sequence[Array] = ()) -> tuple[Candidates, Array]:
        """With each genre's due share. The trees never see a low rating, so whatever they learn, it raises nothing."""
        shares = genre_shares(history.part(slice(LONG[0])), self._signals.genres)
        liked = history.part(history.levels >= MIDDLE)
        return self._signals.candidates(liked, is_open, np.flatnonzero(shares), also), shares

    def taste(self, history: History) -> Taste:
        """Newcomers keep to the hits more than regulars do, so the crowd is those with as long a history."""
        liked = history.part(history.levels >= MIDDLE)
        return Taste(liked, self._points, self._crowds[size_class(liked.size)])

    def recommend(self, history: History, is_allowed: Array, count: int) -> tuple[Array, Array]:
        is_open, taste, close = unseen(history.items, is_allowed), self.taste(history), []
        if taste.narrowness:
            leading = slice(self._signals.paired)
            close.append(best(self._fit(taste, leading), is_open[leading], _CLOSE_CANDIDATES))
        (items, features, scores, first_scores), shares = self.candidates(history, is_open, close)
        if not len(items):
            return items, scores
        if self._trees:
            scores = self._trees(features) + _GUESS_WEIGHT * scores
        if taste.narrowness:
            scores = scores + taste.narrowness * self._fit(taste, items)
            shares = np.minimum(shares * (1 + _MORE_OF_RARE_GENRES * taste.narrowness * self._rarities), _MOST_SHARE)
        scores = scores + self._enjoyment(history, items) - self._costs(history, items)
        order = calibrated(scores, self._signals.genres[items] > 0, shares, float(self.arrays["calibration"]), count)
        listed, scores = items[order], scores[order]
        if count > len(items):
            is_open[items] = False
            fit = first_scores + self._signals.genres @ shares - self._costs(history, np.arange(len(is_open)))
            rest = best(fit, is_open, count - len(items))
            listed, scores = np.r_[listed, rest], np.r_[scores, scores.min() + fit[rest] - fit[rest[:1]]]
        return listed, np.minimum.accumulate(scores)

    def influence(self, history: History, entries: Array, items: Array) -> Array:
        influence: Array = self._kinship.reasons(history.items[entries], items) * history.weights[entries, None]
        return influence

    def likeness(self, item: int) -> Array | None:
        return self._kinship.likeness(item)

    def _fit(self, taste: Taste, items: Array | slice) -> Array:
        """Of movies that lie equally close to a taste, the better known is the safer."""
        fit: Array = taste.log_lifts(self._points[items]) + _FAME_WEIGHT * self._fame[items]
        return fit

    def _enjoyment(self, history: History, items: Array) -> Array | float:
        """By the rating that the user would give. One below the middle of the scale all but rules a movie out."""
        if not self.ratings:
            return 0.0
        levels = self.ratings.predict(history.part(slice(_RATINGS)), items)
        enjoyment: Array = _RATING_WEIGHT * levels + _BELOW_MIDDLE_WEIGHT * np.minimum(levels - MIDDLE, 0)
        return enjoyment

    def _costs(self, history: History, items: Array) -> Array | float:
        """For being akin to a disliked movie, and for genres in which dislikes outweigh likes."""
        history = history.part(slice(LONG[0]))
        if not (aversions := history.aversions).any():
            return 0.0
        has_genre = self._signals.genres[history.items] > 0
        against, in_favour = aversions @ has_genre, history.weights @ has_genre
        by_genre = self.arrays["kinds"][items] @ (against / (against + 8 * in_favour + 2)) ** 2
        costs: Array = _KIN_COST * self._kinship.aversions(history, items) + _GENRE_COST * by_genre
        return costs


def genre_shares(history: History, genres: Array) -> Array:
    """How much of a list each genre should have. `genres` has a row for each item."""
    is_low = history.levels < MIDDLE
    fresh = freshness(np.cumsum(~is_low) - ~is_low, _HALF_AGE)  # a low rating makes no other entry older
    weights = history.weights * fresh
    support = (weights - history.aversions * fresh) @ (genres[history.items] > 0)
    shares: Array = np.maximum(support - _CHANCE, 0) / (weights.sum() + 1)
    return shares


def calibrated(scores: Array, genres: Array, shares: Array, strength: float, count: int) -> Array:
    """Indexes, first to last. A candidate gains `strength` for each movie that the list so far lacks of its genres."""
    if not (strength and shares.any()):
        return np.argsort(-scores, kind="stable")[:count]
    genres, shares = genres[:, shares > 0], shares[shares > 0]
    gains, changes = strength * genres, shares - genres
    scores, lacking = scores.copy(), shares - _SLACK
    order = np.empty(min(count, len(scores)), np.intp)
    for place in range(len(order)):
        order[place] = chosen = (scores + gains @ np.maximum(lacking, 0)).argmax()
        scores[chosen] = -np.inf
        lacking += changes[chosen]
    return order


def lightgbm() -> ModuleType:
    """It takes a second to import, so only a process that has trees does."""
    try:
        import lightgbm
    except OSError as error:
        remedy = "Install OpenMP: the package libgomp1 on Debian, or libomp with Homebrew"
        raise ReelrankError(f"LightGBM cannot start. {remedy}. It said: {str(error).splitlines()[0]}") from None
    return lightgbm


def load_trees(text: Array) -> Callable[[Array], Array]:
    """From rows of features to scores."""
    return partial(lightgbm().Booster(model_str=text.tobytes().decode()).predict, num_threads=1)
