"""How good a model's lists are, judged by what their users went on to like, and by made-up users of plain tastes."""

from collections.abc import Sequence

import numpy as np

from reelrank.features.recommend.fitting.data import Case, Cut, TrainingData
from reelrank.features.recommend.inputs.descriptions import genre_table
from reelrank.features.recommend.inputs.history import Array, History
from reelrank.features.recommend.models.base import Model

DEPTH = 20
MIN_USERS = 20  # with fewer, no score is given

_GAINS = 1 / np.log2(np.arange(2, 12))
_RESAMPLES = 50
_FANS_PER_GENRE = 4
LIKES, _DISLIKES, BEST_KNOWN = 5, 3, 40  # a fan's movies, and how many of a genre they are drawn from
_LOW_LEVEL = 1 / 3  # 2 stars


def can_score(cases: Sequence[Case]) -> bool:
    return len({case.user for case in cases}) >= MIN_USERS


def list_for(model: Model, data: TrainingData, history: History) -> Array:
    """As on the site, what is popular stands in if the model cannot use the history."""
    size = len(data.items) if model.lists_catalogue else data.known
    if model.can_use(history := history.part(history.items < size)):
        return model.recommend(history, np.ones(size, bool), DEPTH)[0]
    return np.setdiff1d(np.arange(min(size, DEPTH + history.size)), history.items)[:DEPTH]


def lists_for(model: Model, at: Cut) -> list[Array]:
    return [list_for(model, at.past, case.past) for case in at.cases]


def ndcgs(lists: Sequence[Array], cases: Sequence[Case]) -> Array:
    """NDCG@10 of each user."""
    found = [
        _GAINS[: len(items)] @ np.isin(items[:10], case.wanted) / _GAINS[: len(case.wanted)].sum()
        for items, case in zip(lists, cases, strict=True)
    ]
    return _by_user(found, cases)


def measure(model: Model | None, at: Cut) -> dict[str, float]:
    """Each measure, and under `NAME_error` its standard error."""
    if model is None:
        return {}
    return measure_lists(lists_for(model, at), at.cases, at.past.viewers) | with_errors(tastes(model, at.past))


def measure_lists(lists: Sequence[Array], cases: Sequence[Case], viewers: Array) -> dict[str, float]:
    seen = np.sort(viewers[viewers > 0])
    percentiles = np.searchsorted(seen, viewers, "right") / len(seen)
    pairs = [(listed, case.wanted) for listed, case in zip(lists, cases, strict=True)]
    recalls = [np.isin(listed, wanted).sum() / len(wanted) for listed, wanted in pairs]
    biases = [percentiles[listed].sum() / max(len(listed), 1) - percentiles[wanted].mean() for listed, wanted in pairs]
    by_user = {
        "ndcg": ndcgs(lists, cases),
        "recall": _by_user(recalls, cases),
        "popularity_bias": _by_user(biases, cases),
    }
    samples = [range(len(lists)), *np.random.default_rng(0).integers(len(lists), size=(_RESAMPLES, len(lists)))]
    coverage, *others = (
        len(np.unique(np.concatenate([lists[case] for case in one]))) / len(viewers) for one in samples
    )
    covered = {"coverage": round(coverage, 5), "coverage_error": round(float(np.std(others, ddof=1)), 5)}
    return {"users": float(len(by_user["ndcg"])), **with_errors(by_user), **covered}


def made_up(data: TrainingData, liked: Array, disliked: Sequence[int] = (), low_level: float = _LOW_LEVEL) -> History:
    """Someone who has just given some movies the top rating, and then others a low one."""
    levels = np.array([low_level] * len(disliked) + [1] * len(liked), np.float32)
    times_ms = data.entries.times_ms.max() - 10_000 * np.arange(len(levels))
    return History(np.array([*disliked, *liked], int), times_ms, 5 * levels, levels)


def tastes(model: Model, data: TrainingData) -> dict[str, Array]:
    """For each fan of one genre: how much of their list has it, and how much more another has once they dislike it."""
    table, random = genre_table([item.genres for item in data.items]), np.random.default_rng(0)
    genres = np.flatnonzero(table[: data.known].sum(axis=0) >= DEPTH + LIKES)

    def share(genre: int, liked: Array, disliked: Sequence[int] = ()) -> float:
        return float(table[list_for(model, data, made_up(data, liked, disliked)), genre].sum() / DEPTH)

    own, rises = [], []
    for genre in genres.repeat(_FANS_PER_GENRE).tolist():
        liked = random.choice(np.flatnonzero(table[:, genre])[:BEST_KNOWN], LIKES, replace=False)
        own.append(share(genre, liked))
        if len(others := genres[~table[liked][:, genres].any(axis=0)]):
            other = int(random.choice(others))
            disliked = random.choice(np.flatnonzero(table[:, other])[:BEST_KNOWN], _DISLIKES, replace=False)
            rises.append(share(other, liked, disliked.tolist()) - share(other, liked))
    return {"own_genre": np.array(own), "disliked_genre": np.array(rises)}


def _by_user(values: Sequence[float], cases: Sequence[Case]) -> Array:
    _, users, counts = np.unique([case.user for case in cases], return_inverse=True, return_counts=True)
    means: Array = np.bincount(users, values) / counts
    return means


def with_errors(samples: dict[str, Array]) -> dict[str, float]:
    return {
        key: round(float(value), 5)
        for name, values in samples.items()
        if len(values) > 1
        for key, value in ((name, values.mean()), (f"{name}_error", values.std(ddof=1) / np.sqrt(len(values))))
    }
