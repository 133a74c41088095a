"""Fitting the blend. Its first stage comes from sums over all users, and its network from the held-out cases."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import lapack

from reelrank.features.recommend.fitting.counters import BlendSums
from reelrank.features.recommend.fitting.data import Case, Item, TrainingData
from reelrank.features.recommend.fitting.fitters import NEIGHBOURS, Choice, Fitter, Trial
from reelrank.features.recommend.fitting.metrics import MIN_CASES, lists_for, ndcgs
from reelrank.features.recommend.fitting.ranker import Example, fit_ranker, untrained
from reelrank.features.recommend.history import Array
from reelrank.features.recommend.models.base import Arrays
from reelrank.features.recommend.models.blend import Blend
from reelrank.features.recommend.models.neighbours import Neighbours
from reelrank.features.recommend.models.signals import Signals

ERAS = 128  # spans of time, each with as many votes
FOLDS = 3
_ALWAYS_PAIRED = 2000
_MAX_GENRES = 32
_PRIOR_USERS = 5
_NEWCOMER_SIZES = (1, 2, 4)


class BlendFitter(Fitter):
    model = Blend
    choices = tuple({"ridge": ridge} for ridge in (300, 60, 1500))

    def arrays(self, data: TrainingData, choices: Sequence[Choice]) -> Iterator[Arrays]:
        size = len(data.items)
        paired_size = max(min(size, _ALWAYS_PAIRED), sum(item.users > 2 for item in data.items))
        starts_ms = np.unique(data.times_ms[np.arange(1, ERAS) * len(data.times_ms) // ERAS])
        sums = dict(data.total(BlendSums(size, paired_size, tuple(starts_ms.tolist()))))
        genres = _genres(data.items)
        shared = {
            **_sequels(sums.pop("sequels"), sums["users"][:paired_size], size).named("sequel"),
            **untrained(),
            "era_starts_ms": starts_ms,
            "eras": _eras(sums["eras"]),
            "traits": _traits(sums, data.items),
            "genres": genres,
            "usual_genres": (sums["users"] @ genres / sums["users"].sum()).astype(np.float32),
        }
        for choice in choices:
            yield {**shared, **Neighbours.pruned(ease(sums["pairs"], choice["ridge"]), NEIGHBOURS, size).named("ease")}

    def trial(self, past: TrainingData, cases: Sequence[Case], choices: Sequence[Choice] = ()) -> Trial:
        choices, size = choices or self.choices, len(past.items)
        if len(cases) < MIN_CASES:
            return Trial(choices[0], [], {})
        choice, arrays = max(
            zip(choices, self.arrays(past, choices), strict=True),
            key=lambda tried: ndcgs(lists_for(Blend(tried[1]), cases, size), cases).mean(),
        )
        signals = Signals(arrays)
        examples = [list(_examples(signals, case, number, size)) for number, case in enumerate(cases)]

        def ranker(without_fold: int | None) -> Arrays:
            taken = [own for number, own in enumerate(examples) if number % FOLDS != without_fold]
            return fit_ranker([example for own in taken for example in own], len(taken))

        # Each case is judged by a network that never saw it.
        folds = [lists_for(Blend({**arrays, **ranker(fold)}), cases[fold::FOLDS], size) for fold in range(FOLDS)]
        return Trial(choice, [folds[number % FOLDS][number // FOLDS] for number in range(len(cases))], ranker(None))


def ease(pairs: Array, ridge: float) -> Array:
    """Each item as a ridge regression on all others (Steck, 2019). Row i holds what item i says for the rest."""
    matrix = pairs.copy()
    matrix[np.diag_indices_from(matrix)] += ridge
    factor, _ = lapack.spotrf(matrix.T, overwrite_a=True)
    inverse: Array = lapack.spotri(factor, overwrite_c=True)[0].T  # one triangle of it
    scale = -1 / inverse.diagonal()
    np.fill_diagonal(inverse, 0)
    weights: Array = inverse + inverse.T
    weights *= scale
    return weights


def _examples(signals: Signals, case: Case, number: int, size: int) -> Iterator[Example]:
    """Every other case also stands for a newcomer, with only its newest entries, since the data may hold none."""
    is_open = np.ones(size, bool)
    is_open[case.past.items] = False
    history = case.past.part(~case.past.is_disliked)
    newcomer = history.part(slice(_NEWCOMER_SIZES[number // 6 % len(_NEWCOMER_SIZES)]))
    for known in [history, newcomer] if number % 2 and newcomer.size < history.size else [history]:
        if known.size:
            items, features, _ = signals.candidates(known, is_open)
            if (is_wanted := np.isin(items, case.wanted)).any():
                yield Example(np.ascontiguousarray(features), is_wanted)


def _sequels(followed: Array, users: Array, size: int) -> Neighbours:
    weights = followed + followed.T / 2  # what came just before says something too
    damping = (users + _PRIOR_USERS).astype(np.float32)
    weights /= np.sqrt(damping)[:, None]
    weights /= damping**0.25
    return Neighbours.pruned(weights, NEIGHBOURS, size)


def _eras(likes: Array) -> Array:
    """For each era, the log of each item's popularity: around it, right in it, up to it and from it on."""
    ahead = np.arange(len(likes)) - np.arange(len(likes))[:, None]
    fade = np.exp(-np.abs(ahead))
    kernels = fade ** (1 / 8), fade, fade ** (1 / 4) * (ahead <= 0), fade ** (1 / 4) * (ahead >= 0)
    smoothed = [kernel / kernel.sum(axis=1, keepdims=True) @ likes for kernel in kernels]
    eras: Array = np.log(np.stack(smoothed, axis=1) + 0.03).astype(np.float32)
    return eras


def _traits(sums: Arrays, items: Sequence[Item]) -> Array:
    known = [item.year for item in items if item.year] or [0]
    years = np.array([item.year or np.median(known) for item in items])
    users = sums["users"] + _PRIOR_USERS
    share_of_likes = (sums["likes"] + _PRIOR_USERS * sums["likes"].sum() / sums["users"].sum()) / users
    traits = np.log1p(sums["users"]), np.log(max(known) + 2 - years), share_of_likes, sums["surplus"] / users
    return np.stack(traits, axis=1).astype(np.float32)


def _genres(items: Sequence[Item]) -> Array:
    """A row of length 1 for each item that has any of the commonest genres."""
    names = [name for name, _ in Counter(genre for item in items for genre in item.genres).most_common(_MAX_GENRES)]
    genres = np.array([[name in item.genres for name in names or [""]] for item in items], np.float32)
    unit_rows: Array = genres / np.maximum(np.linalg.norm(genres, axis=1, keepdims=True), 1)
    return unit_rows
