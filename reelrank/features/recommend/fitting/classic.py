"""Fitting popularity, co-occurrence and ALS."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from reelrank.features.recommend.fitting.base import Choice, Fitter
from reelrank.features.recommend.fitting.counters import FadedLikes, Pairs
from reelrank.features.recommend.fitting.data import TrainingData
from reelrank.features.recommend.models.als import Als
from reelrank.features.recommend.models.base import Arrays
from reelrank.features.recommend.models.cooccurrence import Cooccurrence, ExactCooccurrence
from reelrank.features.recommend.models.neighbours import Neighbours
from reelrank.features.recommend.models.popularity import Popularity, Trending

NEIGHBOURS = 200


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
