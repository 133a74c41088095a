"""The default model: boosted trees rank the candidates of EASE, of what users saw next, and of what is trending."""

from collections.abc import Callable
from functools import partial
from types import ModuleType

import numpy as np

from reelrank.domain.errors import ReelrankError
from reelrank.features.recommend.inputs.history import MIDDLE, Array, History
from reelrank.features.recommend.models.base import Arrays, Model, best, unseen
from reelrank.features.recommend.models.neighbours import Neighbours
from reelrank.features.recommend.models.signals import LONG, Candidates, Signals, freshness

_GUESS_WEIGHT = 0.25  # beside the trees, which it steadies where they had few users to learn from
_DISLIKES = 20  # the newest that are heeded
_LOOKALIKE_COST, _GENRE_COST = 0.15, 4.0  # scores are about log odds
_FEW_USERS = 8  # with fewer, who else saw a movie says less about it than its description

# A reason shares genres with the movie and has the same fans, or is of the very same kind.
_SHARED_GENRES, _SAME_GENRES, _SAME_FANS = 0.4, 0.7, 0.1
_HALF_AGE = 30  # entries
_CHANCE = 1.5  # so many liked movies of a genre show no taste for it yet
_SLACK = 0.5  # movies


class Blend(Model):
    name = "blend"
    lists_catalogue = True

    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays)
        self._signals = signals = Signals(arrays)
        self._trees = load_trees(arrays["trees"]) if "trees" in arrays else None
        self._closest = [np.maximum(part.weights.max(axis=1), 1e-9) for part in (signals.ease, signals.sequel)]

    def can_use(self, history: History) -> bool:
        return bool(history.size)

    def candidates(self, history: History, is_open: Array) -> tuple[Candidates, Array]:
        """With each genre's due share. The trees never see a low rating, so whatever they learn, it raises nothing."""
        shares = genre_shares(history.part(slice(LONG[0])), self._signals.genres)
        return self._signals.candidates(history.part(history.levels >= MIDDLE), is_open, np.flatnonzero(shares)), shares

    def recommend(self, history: History, is_allowed: Array, count: int) -> tuple[Array, Array]:
        is_open = unseen(history.items, is_allowed)
        (items, features, scores, first_scores), shares = self.candidates(history, is_open)
        if not len(items):
            return items, scores
        if self._trees:
            scores = self._trees(features) + _GUESS_WEIGHT * scores
        scores = scores - self._costs(history, items)
        order = calibrated(scores, self._signals.genres[items], shares, float(self.arrays["calibration"]), count)
        listed, scores = items[order], scores[order]
        if count > len(items):
            is_open[items] = False
            fit = first_scores + self._signals.genres @ shares - self._costs(history, np.arange(len(is_open)))
            rest = best(fit, is_open, count - len(items))
            listed, scores = np.r_[listed, rest], np.r_[scores, scores.min() + fit[rest] - fit[rest[:1]]]
        return listed, np.minimum.accumulate(scores)

    def influence(self, history: History, entries: Array, items: Array) -> Array:
        sources, kinds = history.items[entries], self.arrays["kinds"]
        own_kinds, other_kinds = kinds[sources], kinds[items]
        shared = np.where(np.outer(own_kinds.any(axis=1), other_kinds.any(axis=1)), own_kinds @ other_kinds.T, 0.5)
        ease, sequel = self._signals.ease, self._signals.sequel
        fans = _links(ease, self._closest[0], sources, items) + _links(sequel, self._closest[1], sources, items) / 2
        is_believable = (shared >= _SAME_GENRES) | ((shared >= _SHARED_GENRES) & (fans >= _SAME_FANS))
        influence: Array = is_believable * shared * (fans + _SAME_FANS) * history.weights[entries, None]
        return influence

    def likeness(self, item: int) -> Array | None:
        signals, kinds = self._signals, self.arrays["kinds"]
        if item >= signals.paired or self.arrays["users"][item] < _FEW_USERS:
            return None
        ease, sequel = (np.maximum(part.row(item), 0) for part in (signals.ease, signals.sequel))
        fans = ease / self._closest[0][item] + sequel / self._closest[1][item] / 4
        return np.pad(fans * (0.3 + kinds[: signals.paired] @ kinds[item]), (0, len(kinds) - signals.paired))

    def _costs(self, history: History, items: Array) -> Array | float:
        """For having the fans of a disliked movie, and for genres in which dislikes outweigh likes."""
        history, signals = history.part(slice(LONG[0])), self._signals
        if not (aversions := history.aversions).any():
            return 0.0
        has_genre = signals.genres[history.items] > 0
        against, in_favour = aversions @ has_genre, history.weights @ has_genre
        disliked = np.flatnonzero((aversions > 0) & (history.items < signals.paired))[:_DISLIKES]
        fans = aversions[disliked] @ _links(signals.ease, self._closest[0], history.items[disliked], items)
        by_genre = self.arrays["kinds"][items] @ (against / (against + 8 * in_favour + 2)) ** 2
        costs: Array = _LOOKALIKE_COST * np.minimum(fans, 1) + _GENRE_COST * by_genre
        return costs


def _links(neighbours: Neighbours, closest: Array, sources: Array, items: Array) -> Array:
    """From `sources` (rows) to `items` (columns): 1 for the closest neighbour, and 0 if there is no link."""
    rows, columns = sources < len(closest), items < len(closest)
    links = np.zeros((len(sources), len(items)), np.float32)
    links[np.ix_(rows, columns)] = neighbours.between(sources[rows], items[columns]) / closest[sources[rows], None]
    return np.maximum(links, 0)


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
    gains, changes = strength * genres, shares - (genres > 0)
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
