"""Item co-occurrence: C(i,j) users saw both i and j."""

from reelrank.features.recommend.history import Array, History
from reelrank.features.recommend.models.base import Arrays, Model
from reelrank.features.recommend.models.neighbours import Neighbours


class Cooccurrence(Model):
    """Pairs with enough support, damped by both movies' popularity. A dislike counts against its neighbours."""

    name = "cooccurrence"

    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays)
        self._together = Neighbours.stored(arrays, "together")

    def scores(self, history: History, is_open: Array) -> Array:
        return self._together.spread(history.items, self._votes(history))[0]

    def influence(self, history: History, items: Array) -> Array:
        return self._together.between(history.items, items) * self._votes(history)[:, None]

    def likeness(self, item: int) -> Array:
        return self._together.row(item)

    def _votes(self, history: History) -> Array:
        return history.strengths - history.is_disliked / 2


class ExactCooccurrence(Cooccurrence):
    """score(u,j) = the sum over i of rating(u,i) * C(i,j) / (the sum over k of C(j,k)), with nothing pruned."""

    name = "cooccurrence-exact"

    def _votes(self, history: History) -> Array:
        return history.ratings
