"""What fitting needs from the data, wherever that is."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from reelrank.features.recommend.history import Array, History
from reelrank.features.recommend.models.base import Arrays


class Item(NamedTuple):
    movie_id: str
    users: int
    year: int | None
    genres: Sequence[str]


class Counter(Protocol):
    """Sums over users. They add up, so each executor can take a share of the users. It must be hashable."""

    def zeros(self) -> Arrays: ...

    def add(self, sums: Arrays, histories: Sequence[History]) -> None: ...


class TrainingData(Protocol):
    @property
    def items(self) -> Sequence[Item]:
        """The most seen first."""

    @property
    def times_ms(self) -> Array:
        """A sample of the entries' times, in order."""

    def total(self, counter: Counter) -> Arrays:
        """Over all users. The arrays are the caller's to change."""

    def factors(self, rank: int, regularisation: float, alpha: float) -> Array:
        """A row of implicit ALS for each item."""


class Case(NamedTuple):
    """A user whose newest entries were kept out of training."""

    past: History
    wanted: Array  # the items of those entries that they liked or watched
