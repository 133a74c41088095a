"""What every model offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from reelrank.features.recommend.inputs.history import Array, History

if TYPE_CHECKING:
    from reelrank.features.recommend.models.ratings import RatingModel

Arrays = Mapping[str, Array]

_HEAD = 1000  # the most seen items tend to score well, so their best rule out most others cheaply


class Model(ABC):
    """A model is nothing but named arrays. Its items are places in a list of movies, the most seen of late first."""

    name: ClassVar[str]
    lists_catalogue: ClassVar[bool] = False  # its list has every movie that there was, and not just the most seen

    def __init__(self, arrays: Arrays, ratings: "RatingModel | None" = None) -> None:
        self.arrays, self.ratings = arrays, ratings

    @abstractmethod
    def recommend(self, history: History, is_allowed: Array, count: int) -> tuple[Array, Array]:
        """The best items that are allowed and not in the history, and their scores."""

    def can_use(self, history: History) -> bool:
        return not history.is_disliked.all()

    def influence(self, history: History, entries: Array, items: Array) -> Array:
        """How much each of these entries of the history (rows) speaks for each of these items (columns)."""
        return np.zeros((len(entries), len(items)))

    def likeness(self, item: int) -> Array | None:
        """How like this one each item is: above 0 if at all. None if the model cannot tell."""
        return None


class Scorer(Model):
    """A model that gives each item a score of its own."""

    @abstractmethod
    def scores(self, history: History) -> Array: ...

    def recommend(self, history: History, is_allowed: Array, count: int) -> tuple[Array, Array]:
        scores = self.scores(history)
        items = best(scores, unseen(history.items, is_allowed), count)
        return items, scores[items]


def unseen(seen: Array | int, is_allowed: Array) -> Array:
    is_open = is_allowed.copy()
    is_open[seen] = False
    return is_open


def best(scores: Array, is_open: Array, count: int) -> Array:
    """Highest first. Of equals the more seen comes first, so a short list is always the start of a longer one."""
    if len(head := scores[:_HEAD][is_open[:_HEAD]]) >= count:
        is_open = is_open & ~(scores < np.partition(head, -count)[-count])
    items = np.flatnonzero(is_open)
    open_scores = scores[items]
    if count < len(items):
        is_near = open_scores >= np.partition(open_scores, -count)[-count]
        items, open_scores = items[is_near], open_scores[is_near]
    return items[np.argsort(-open_scores, kind="stable")[:count]]
