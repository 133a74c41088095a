"""How good lists are, judged by what their users went on to like."""

from collections.abc import Sequence

import numpy as np

from reelrank.features.recommend.fitting.data import Case, Item
from reelrank.features.recommend.history import Array
from reelrank.features.recommend.models.base import Model

DEPTH = 20
MIN_CASES = 20  # with fewer, no score is given
_GAINS = 1 / np.log2(np.arange(2, 12))
_RESAMPLES = 50


def lists_for(model: Model, cases: Sequence[Case], size: int) -> list[Array]:
    everything = np.ones(size, bool)
    return [model.recommend(case.past, everything, DEPTH)[0] for case in cases]


def ndcgs(lists: Sequence[Array], cases: Sequence[Case]) -> Array:
    """NDCG@10 of each case."""
    found = [
        _GAINS[: len(items)] @ np.isin(items[:10], case.wanted) / _GAINS[: len(case.wanted)].sum()
        for items, case in zip(lists, cases, strict=True)
    ]
    return np.array(found)


def measure(lists: Sequence[Array], cases: Sequence[Case], items: Sequence[Item]) -> dict[str, float]:
    """Each measure, and under `NAME_error` its standard error over users."""
    if len(cases) < MIN_CASES:
        return {}
    users = np.array([item.users for item in items])
    percentiles = np.searchsorted(np.sort(users), users, "right") / len(users)
    pairs = [(listed, case.wanted) for listed, case in zip(lists, cases, strict=True)]
    recalls = [np.isin(listed, wanted).sum() / min(DEPTH, len(wanted)) for listed, wanted in pairs]
    biases = [percentiles[listed].mean() - percentiles[wanted].mean() for listed, wanted in pairs]
    by_case = {"ndcg": ndcgs(lists, cases), "recall": np.array(recalls), "popularity_bias": np.array(biases)}
    scores = {"users": float(len(cases))}
    for name, values in by_case.items():
        scores |= {name: float(values.mean()), f"{name}_error": float(values.std(ddof=1) / np.sqrt(len(values)))}
    samples = np.random.default_rng(0).integers(len(lists), size=(_RESAMPLES, len(lists)))
    coverages = [_coverage([lists[case] for case in sample], len(items)) for sample in samples]
    scores |= {"coverage": _coverage(lists, len(items)), "coverage_error": float(np.std(coverages, ddof=1))}
    return {name: round(value, 5) for name, value in scores.items()}


def _coverage(lists: Sequence[Array], size: int) -> float:
    return len(np.unique(np.concatenate(lists))) / size
