"""Fitting a model is two steps: a trial on the past picks its settings, then it is fitted on everything."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from reelrank.features.recommend.fitting.data import Case, TrainingData
from reelrank.features.recommend.fitting.metrics import MIN_CASES, lists_for, ndcgs
from reelrank.features.recommend.history import Array
from reelrank.features.recommend.models.base import Arrays, Model

Choice = Mapping[str, float]  # a model's settings


class Trial(NamedTuple):
    choice: Choice
    lists: list[Array]  # one for each case
    learned: Arrays  # from the cases, for the final model


class Fitter(ABC):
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
