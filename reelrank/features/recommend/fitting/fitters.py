"""The interface of a fitter, and those of the classic models."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from reelrank.features.recommend.fitting.counters import FadedLikes, Pairs
from reelrank.features.recommend.fitting.data import Case, TrainingData
from reelrank.features.recommend.fitting.metrics import MIN_CASES, lists_for, ndcgs
from reelrank.features.recommend.history import Array
from reelrank.features.recommend.models.base import Arrays, Model
from reelrank.features.recommend.models.classic import Als, Cooccurrence, ExactCooccurrence, Popularity, Trending
from reelrank.features.recommend.models.neighbours import Neighbours

NEIGHBOURS = 200

Choice = Mapping[str, float]  # a model's settings


class Trial(NamedTuple):
    choice: Choice
    lists: list[Array]  # one for each case
    learned: Arrays  # from the cases, for the final model


class Fitter(ABC):
    """It works in two steps: a trial on the past picks a model's settings, then it is fitted on everything."""

    model: type[Model]
    choices: Sequence[Choice]  # the first is taken where there are too few cases to choose

    @abstractmethod
    def arrays(self, data: TrainingData, choices: Sequence[Choice]) -> Iterator[Arrays]:
        """A model's arrays for each choice, so that they can share a pass over the data."""

    def trial(self, past: TrainingData, cases: Sequence[Case], choices: Sequence[Choice] = ()) -> Trial:
        choices = choices or self.choices
        if len(cases) < MIN_CASES:
            return Trial(choices[0], [], {})
        trials = [
            Trial(choice, lists_for(self.model(arrays), cases, len(past.items)), {})
            for choice, arrays in zip(choices, self.arrays(past, choices), strict=True)
        ]
        return max(trials, key=lambda trial: ndcgs(trial.lists, cases).mean())

    def fit(self, data: TrainingData, trial: Trial) -> Model:
        [arrays] = self.arrays(data, [trial.choice])
        return self.model({**arrays, **trial.learned})


class PopularityFitter(Fitter):
    model = Popularity
    choices: Sequence[Choice] = ({},)

    def arrays(self, data: TrainingData, choices: Sequence[Choice]) -> Iterator[Arrays]:
        half_lives = tuple(choice.get("half_life_days", math.inf) for choice in choices)
        for likes in data.total(FadedLikes(len(data.items), int(data.times_ms[-1]), half_lives))["likes"]:
            yield {"popularity": likes}


class TrendingFitter(PopularityFitter):
    model = Trending
    choices = tuple({"half_life_days": days} for days in (30, 7, 365))


class CooccurrenceFitter(Fitter):
    model = Cooccurrence
    choices = tuple({"support": support, "damping": damping} for support in (2, 5) for damping in (0.5, 0.25))

    def arrays(self, data: TrainingData, choices: Sequence[Choice]) -> Iterator[Arrays]:
        together = data.total(Pairs(len(data.items), is_graded=False))["pairs"]
        users = np.maximum(together.diagonal(), 1)
        np.fill_diagonal(together, 0)
        for choice in choices:
            weights = together * (together >= choice["support"])
            weights /= np.sqrt(users)[:, None]
            weights /= users ** choice["damping"]
            yield Neighbours.pruned(weights, NEIGHBOURS).named("together")


class ExactCooccurrenceFitter(Fitter):
    model = ExactCooccurrence
    choices = ({},)

    def arrays(self, data: TrainingData, choices: Sequence[Choice]) -> Iterator[Arrays]:
        together = data.total(Pairs(len(data.items), is_graded=False))["pairs"]
        together /= np.maximum(together.sum(axis=0), 1)
        yield Neighbours.pruned(together, int(np.count_nonzero(together, axis=1).max())).named("together")


class AlsFitter(Fitter):
    model = Als
    choices = tuple({"rank": 32, "regularisation": ridge, "alpha": 3.0} for ridge in (0.1, 0.5))

    def arrays(self, data: TrainingData, choices: Sequence[Choice]) -> Iterator[Arrays]:
        for choice in choices:
            factors = data.factors(int(choice["rank"]), choice["regularisation"], choice["alpha"])
            yield {"factors": factors, **{name: np.array(choice[name]) for name in ("regularisation", "alpha")}}
