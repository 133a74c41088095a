"""The classic models: popularity, item co-occurrence and implicit ALS."""

import numpy as np

from reelrank.features.recommend.inputs.history import Array, History
from reelrank.features.recommend.models.base import Arrays, Scorer
from reelrank.features.recommend.models.neighbours import Neighbours
from reelrank.features.recommend.models.ratings import RatingModel


class Popularity(Scorer):
    """The same order for everyone: what most users liked or watched."""

    name = "popularity"

    def can_use(self, history: History) -> bool:
        return True

    def scores(self, history: History) -> Array:
        return self.arrays["popularity"]


class Trending(Popularity):
    """Popularity in which a vote's weight halves with age."""

    name = "trending"


class Cooccurrence(Scorer):
    """Pairs with enough support, damped by both movies' popularity. A dislike counts against its neighbours."""

    name = "cooccurrence"

    def __init__(self, arrays: Arrays, ratings: RatingModel | None = None) -> None:
        super().__init__(arrays, ratings)
        self._together = Neighbours.stored(arrays, "together")

    def scores(self, history: History) -> Array:
        return self._together.spread(history.items, self._votes(history))[0]

    def influence(self, history: History, entries: Array, items: Array) -> Array:
        return self._together.between(history.items[entries], items) * self._votes(history)[entries, None]

    def likeness(self, item: int) -> Array:
        return self._together.row(item)

    def _votes(self, history: History) -> Array:
        return history.strengths - history.is_disliked / 2


class ExactCooccurrence(Cooccurrence):
    """Nothing is pruned. Where C(i,j) users saw both i and j:

    score(u,j) = the sum over i of rating(u,i) * C(i,j) / (the sum over k of C(j,k))
    """

    name = "cooccurrence-exact"

    def _votes(self, history: History) -> Array:
        return history.ratings


def preferences(history: History) -> Array:
    """As MLlib reads them: the size is the confidence, and one below zero says "not this"."""
    return history.strengths - history.is_disliked


class Als(Scorer):
    """Only the movies' factors are kept; a user's are solved from their current votes."""

    name = "als"

    def __init__(self, arrays: Arrays, ratings: RatingModel | None = None) -> None:
        super().__init__(arrays, ratings)
        self._factors = arrays["factors"]
        self._alpha, self._regularisation = float(arrays["alpha"]), float(arrays["regularisation"])
        self._gram = (self._factors.T @ self._factors).astype(np.float64)

    def scores(self, history: History) -> Array:
        system, pulls = self._fold_in(history)
        scores: Array = self._factors @ np.linalg.solve(system, pulls.sum(axis=0)).astype(np.float32)
        return scores

    def influence(self, history: History, entries: Array, items: Array) -> Array:
        system, pulls = self._fold_in(history)
        influence: Array = pulls[entries] @ np.linalg.solve(system, self._factors[items].T)
        return influence

    def likeness(self, item: int) -> Array:
        lengths = np.linalg.norm(self._factors, axis=1)
        # A rarely seen movie has a short vector that points anywhere, so the plain cosine would favour it.
        likeness: Array = self._factors @ self._factors[item] / (lengths + lengths.mean() + 1e-9)
        return likeness

    def _fold_in(self, history: History) -> tuple[Array, Array]:
        """The least-squares step that MLlib takes for a user: its matrix, and each entry's part of the right side."""
        factors, given = self._factors[history.items], preferences(history)
        confidence = self._alpha * np.abs(given)
        ridge = self._regularisation * max(1, int((given > 0).sum())) * np.eye(len(self._gram))
        system = self._gram + (factors.T * confidence) @ factors + ridge
        return system, factors * ((1 + confidence) * (given > 0))[:, None]
