"""What fitting needs from the data, as it stands or as it stood at an earlier moment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol, Self

import numpy as np

from reelrank.features.recommend.inputs.history import MAX_HISTORY, Array, History

_NEVER_MS = 1 << 55
SCORED_CUT = 0.8  # the share of the entries that lie before it
MAX_CASES = 4000

_VISITS = 0, 1, 3, 7, 15, 31, 63, 127  # how many of a user's entries after the cut a case knows
_LOOKAHEAD = 20  # entries
_HORIZON = 1.25  # visits end when the entries have grown by this factor


class Item(NamedTuple):
    movie_id: str
    title: str
    year: int | None
    genres: Sequence[str]


class Counter(Protocol):
    """Sums over users. They add up, so each executor can take a share of the users."""

    def zeros(self) -> Array: ...

    def add(self, sums: Array, histories: Sequence[History]) -> None: ...


class View(NamedTuple):
    """What a model may see of a history whose items are places in the catalogue."""

    before_ms: int
    places: Array  # each movie's item
    size: int  # only so many of the leading items

    def of(self, history: History) -> History:
        items = self.places[history.items]
        return history._replace(items=items).part((history.times_ms < self.before_ms) & (items < self.size))


class Everyone(Protocol):
    """All users' histories, wherever they are."""

    def total(self, counter: Counter, view: View) -> Array:
        """The array is the caller's to change."""

    def factors(self, view: View, rank: int, regularisation: float, alpha: float) -> Array:
        """A row of implicit ALS for each item."""


@dataclass(frozen=True)
class TrainingData:
    """`entries` are the histories of a sample of users, one after another, and `users` says whose each entry is."""

    items: Sequence[Item]  # the whole catalogue, the most seen of late first
    users: Array
    entries: History
    is_rated: Array  # of each entry; the others are watches
    everyone: Everyone
    view: View
    most_known: int

    @classmethod
    def of(
        cls,
        catalogue: Sequence[Item],
        users: Array,
        entries: History,
        is_rated: Array,
        everyone: Everyone,
        most_known: int,
    ) -> Self:
        """The entries may come in any order, and their items are places in `catalogue`."""
        users = np.unique(users, return_inverse=True)[1]
        # Ties fall in an order that differs from user to user, or files without times would teach a false sequence.
        shuffle = (entries.items + 1) * ((2 * users + 1) * 2654435761 % (1 << 32)) % (1 << 32)
        order = np.lexsort((shuffle, -entries.times_ms, users))
        view = View(_NEVER_MS, np.arange(len(catalogue)), 0)
        return cls(catalogue, users[order], entries.part(order), is_rated[order], everyone, view, most_known).before(
            _NEVER_MS
        )

    def before(self, moment_ms: int) -> Self:
        """Even the order of its items owes nothing to what came later."""
        is_past = self.entries.times_ms < moment_ms
        entries = self.entries.part(is_past)
        seen = np.bincount(entries.items, recency(_ages(entries.times_ms)), len(self.items))
        order = self.view.places[np.argsort(-seen[self.view.places], kind="stable")]
        places = np.argsort(order)
        return replace(
            self,
            items=[self.items[item] for item in order.tolist()],
            users=self.users[is_past],
            entries=entries._replace(items=places[entries.items]),
            is_rated=self.is_rated[is_past],
            view=View(moment_ms, places[self.view.places], min(self.most_known, int(np.count_nonzero(seen)))),
        )

    @property
    def known(self) -> int:
        """How many of the leading items a model may know pairs or factors of."""
        return self.view.size

    @cached_property
    def ages(self) -> Array:
        return _ages(self.entries.times_ms)

    @cached_property
    def viewers(self) -> Array:
        """Of each item."""
        return np.bincount(self.entries.items, minlength=len(self.items))

    def entries_as_in(self, past: Self) -> History:
        """With the items of an earlier moment, which are in another order."""
        return self.entries._replace(items=past.view.places[np.argsort(self.view.places)][self.entries.items])

    def total(self, counter: Counter) -> Array:
        return self.everyone.total(counter, self.view)


def recency(ages: Array) -> Array:
    weights: Array = 0.3 + 2 * 0.5 ** (ages / 0.2)
    return weights


def _ages(times_ms: Array) -> Array:
    """The share of all entries that are newer than each. By this clock, busy and quiet sites are alike."""
    _, moments, counts = np.unique(-times_ms, return_inverse=True, return_counts=True)
    ages: Array = ((np.cumsum(counts) - (counts + 1) / 2) / max(len(times_ms), 1)).astype(np.float32)[moments]
    return ages


class Case(NamedTuple):
    user: int
    past: History
    wanted: Array  # the items that they liked or watched among their next entries
    end_ms: int  # the time of the last of those entries


class Cut(NamedTuple):
    past: TrainingData
    cases: list[Case]  # none if the times are too alike to cut


def cut(data: TrainingData, share: float = SCORED_CUT, most_cases: int = MAX_CASES) -> Cut:
    times_ms = data.entries.times_ms
    if not len(times_ms):
        return Cut(data, [])
    moment_ms, horizon_ms = np.quantile(times_ms, [share, min(1, share * _HORIZON)], method="higher")
    past, cases = data.before(int(moment_ms)), list[Case]()
    entries = data.entries_as_in(past)
    visitors = np.unique(data.users[(times_ms >= moment_ms) & (times_ms <= horizon_ms)])
    for user in np.random.default_rng(0).permutation(visitors).tolist() if past.known else ():
        history = entries.part(slice(*np.searchsorted(data.users, [user, user + 1])))
        later = int((history.times_ms >= moment_ms).sum())
        for unknown in (later - known for known in _VISITS):
            if 0 < unknown < history.size and history.times_ms[unknown - 1] <= horizon_ms:
                ahead = history.part(slice(max(0, unknown - _LOOKAHEAD), unknown))
                if ahead.is_liked.any():
                    so_far = history.part(slice(unknown, unknown + MAX_HISTORY))
                    cases.append(Case(user, so_far, ahead.items[ahead.is_liked], int(ahead.times_ms[0])))
        if len(cases) >= most_cases:
            break
    return Cut(past, cases)
