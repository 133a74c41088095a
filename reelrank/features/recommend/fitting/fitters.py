"""The interface of a fitter, and those of the classic models."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from reelrank.features.recommend.fitting.counters import FadedLikes, Pairs
from reelrank.features.recommend.fitting.data import Cut, TrainingData, cut
from reelrank.features.recommend.fitting.metrics import can_score, lists_for, ndcgs
from reelrank.features.recommend.fitting.ratings import fit_ratings
from reelrank.features.recommend.models.base import Arrays, Model
from reelrank.features.recommend.models.classic import Als, Cooccurrence, ExactCooccurrence, Popularity, Trending
from reelrank.features.recommend.models.neighbours import Neighbours
from reelrank.features.recommend.versions.storage import Trained

NEIGHBOURS = 200

Choice = Mapping[str, float]  # a model's settings


class Trial(NamedTuple):
    choice: Choice
    model: Model | None  # of the past alone; None if there are too few users to score it
    learn: Callable[[], Arrays] = dict  # what the final model takes from the cuts


class Fitter(ABC):
    """It works in two steps: a trial on the past picks a model's settings, then it is fitted on everything."""

    model: type[Model]
    choices: Sequence[Choice]  # the first is taken where there are too few cases to choose

    @abstractmethod
    def arrays(self, data: TrainingData, choices: Sequence[Choice]) -> Iterator[Arrays]:
        """A model's arrays for each choice, so that they can share a pass over the data."""

    def trial(self, data: TrainingData, scored: Cut, choice: Choice | None = None) -> Trial:
        """`scored` is the cut of `data` that will judge it, so the settings are picked on an earlier one."""
        if not can_score(scored.cases):
            return Trial(choice or self.choices[0], None)
        choice = choice or self._tuned(scored.past)
        [arrays] = self.arrays(scored.past, [choice])
        return Trial(choice, self.model(arrays))

    def fit(self, data: TrainingData, trial: Trial) -> Trained:
        [arrays] = self.arrays(data, [trial.choice])
        items = data.items if self.model.lists_catalogue else data.items[: data.known]
        model = self.model({**arrays, **trial.learn()}, fit_ratings(data, len(items)))
        return Trained(model, [item.movie_id for item in items])

    def _tuned(self, data: TrainingData) -> Choice:
        if len(self.choices) == 1 or not can_score((earlier := cut(data)).cases):
            return self.choices[0]
        models = map(self.model, self.arrays(earlier.past, self.choices))
        return self.choices[int(np.argmax([ndcgs(lists_for(one, earlier), earlier.cases).mean() for one in models]))]


class PopularityFitter(Fitter):
    model = Popularity
    choices: Sequence[Choice] = ({},)

    def arrays(self, data: TrainingData, choices: Sequence[Choice]) -> Iterator[Arrays]:
        half_lives = tuple(choice.get("half_life_days", math.inf) for choice in choices)
        for likes in data.total(FadedLikes(data.known, int(data.entries.times_ms.max()), half_lives)):
            yield {"popularity": likes}


class TrendingFitter(PopularityFitter):
    model = Trending
    choices = tuple({"half_life_days": days} for days in (30, 7, 365))


class CooccurrenceFitter(Fitter):
    model = Cooccurrence
    choices = tuple({"support": support, "damping": damping} for support in (2, 5) for damping in (0.5, 0.25))

    def arrays(self, data: TrainingData, choices: Sequence[Choice]) -> Iterator[Arrays]:
        together = data.total(Pairs(data.known))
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
        together = data.total(Pairs(data.known))
        together /= np.maximum(together.sum(axis=0), 1)
        yield Neighbours.pruned(together, int(np.count_nonzero(together, axis=1).max())).named("together")


class AlsFitter(Fitter):
    model = Als
    choices = tuple({"rank": 32, "regularisation": ridge, "alpha": 3.0} for ridge in (0.1, 0.5))

    def arrays(self, data: TrainingData, choices: Sequence[Choice]) -> Iterator[Arrays]:
        for choice in choices:
            factors = data.everyone.factors(data.view, int(choice["rank"]), choice["regularisation"], choice["alpha"])
            yield {"factors": factors, **{name: np.array(choice[name]) for name in ("regularisation", "alpha")}}
