"""Fits the blend's network: one hidden layer, a softmax over each user's candidates, and Adam."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reelrank.features.recommend.history import Array
from reelrank.features.recommend.models.base import Arrays
from reelrank.features.recommend.models.signals import FEATURES

HIDDEN = 16
_STEPS = 400
_LISTS_PER_STEP = 48
_RATE = 0.03
_DECAY = 8.0  # over the number of users, so with few of them it stays close to the first stage


class Example(NamedTuple):
    features: Array  # a row for each candidate
    is_wanted: Array


def untrained() -> dict[str, Array]:
    """It keeps the first stage's order."""
    shapes = {"hidden": (FEATURES, HIDDEN), "bias": (HIDDEN,), "output": (HIDDEN,)}
    first_stage = np.eye(FEATURES, dtype=np.float32)[0]
    return {"direct": first_stage, **{name: np.zeros(shape, np.float32) for name, shape in shapes.items()}}


def fit_ranker(examples: Sequence[Example], users: int) -> Arrays:
    prior, weights = untrained(), untrained()
    if not (examples := [example for example in examples if example.is_wanted.any()]):
        return prior
    random = np.random.default_rng(0)
    sample = np.concatenate([example.features for example in examples[:: 1 + len(examples) // 1000]])
    mean, spread = sample.mean(axis=0), np.maximum(sample.std(axis=0), 0.01)
    weights["hidden"] = (random.normal(size=(FEATURES, HIDDEN)) / FEATURES**0.5).astype(np.float32)
    drift, noise = ({name: np.zeros_like(value) for name, value in weights.items()} for _ in range(2))
    for step in range(1, _STEPS + 1):
        batch = [examples[index] for index in random.integers(len(examples), size=_LISTS_PER_STEP)]
        for name, gradient in _gradients(weights, batch, mean, spread).items():
            gradient += _DECAY / users * (weights[name] - prior[name])
            drift[name] += 0.1 * (gradient - drift[name])
            noise[name] += 0.01 * (gradient**2 - noise[name])
            move = drift[name] / (1 - 0.9**step) / (np.sqrt(noise[name] / (1 - 0.99**step)) + 1e-8)
            weights[name] -= _RATE * (1 - step / _STEPS) * move
    # With the scaling folded in, serving can pass features as they are.
    weights["bias"] -= (mean / spread) @ weights["hidden"]
    return weights | {"hidden": weights["hidden"] / spread[:, None], "direct": weights["direct"] / spread}


def _gradients(weights: Arrays, batch: Sequence[Example], mean: Array, spread: Array) -> dict[str, Array]:
    features = (np.concatenate([example.features for example in batch]) - mean) / spread
    is_wanted = np.concatenate([example.is_wanted for example in batch]).astype(np.float32)
    sizes = np.array([len(example.is_wanted) for example in batch])
    starts = np.cumsum(sizes) - sizes

    hidden = np.maximum(features @ weights["hidden"] + weights["bias"], 0)
    scores = features @ weights["direct"] + hidden @ weights["output"]
    odds = np.exp(scores - np.maximum.reduceat(scores, starts).repeat(sizes))
    chances, wanted = odds / np.add.reduceat(odds, starts).repeat(sizes), np.add.reduceat(is_wanted, starts)
    say = wanted**0.25  # a list with many hits tells more, but not in proportion
    errors = (chances - is_wanted / wanted.repeat(sizes)) * (say / say.sum()).repeat(sizes)
    hidden_errors = (hidden > 0) * errors[:, None] * weights["output"]
    return {
        "direct": errors @ features,
        "hidden": features.T @ hidden_errors,
        "bias": hidden_errors.sum(axis=0),
        "output": errors @ hidden,
    }
