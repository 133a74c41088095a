"""Fits the blend. At each of several cuts, the first stage of that time offers candidates to the visits that followed.

The trees learn from those which candidates were liked.
"""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from reelrank.features.recommend.fitting.data import SCORED_CUT, Cut, TrainingData, cut
from reelrank.features.recommend.fitting.fitters import Choice, Fitter, Trial
from reelrank.features.recommend.fitting.metrics import can_score
from reelrank.features.recommend.fitting.ratings import fit_ratings
from reelrank.features.recommend.fitting.signals import fit_signals
from reelrank.features.recommend.inputs.history import Array
from reelrank.features.recommend.models.base import Arrays, unseen
from reelrank.features.recommend.models.blend import Blend, lightgbm
from reelrank.features.recommend.models.signals import FEATURES

logger = logging.getLogger(__name__)

CALIBRATION = 1.4

_CUTS = np.arange(95, 35, -5) / 100  # as shares of the entries
_ENTRIES_FOR_ALL_CUTS = 800_000  # with more, each cut is slower and tells more, so fewer are taken
_CASES = 12_000  # over all cuts
_MIN_EXAMPLES = 200
_UNWANTED_SHARE = 1 / 3  # of the candidates that nobody wanted; all would triple the time and tell no more
_TREES = 100
_BOOSTING = {
    "objective": "lambdarank",
    "lambdarank_truncation_level": 12,
    "learning_rate": 0.07,
    "num_leaves": 31,
    "min_data_in_leaf": 400,
    "lambda_l2": 10,
    "feature_fraction": 0.4,
    "max_bin": 31,
    "monotone_constraints": list(FEATURES.values()),
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,  # its threads spin while they wait, which is ruinous beside a busy Spark or web server
    "verbose": -1,
}


class Example(NamedTuple):
    features: Array  # a row for each candidate
    is_wanted: Array
    weight: float
    end_ms: int


class BlendFitter(Fitter):
    model = Blend
    choices = ({"ridge": 200},)

    def arrays(self, data: TrainingData, choices: Sequence[Choice]) -> Iterator[Arrays]:
        for choice in choices:
            yield {**fit_signals(data, choice["ridge"]), "calibration": np.array(CALIBRATION)}

    def trial(self, data: TrainingData, scored: Cut, choice: Choice | None = None) -> Trial:
        choice = choice or self.choices[0]
        if not can_score(scored.cases):
            return Trial(choice, None)

        shares = _CUTS[:: 1 + data.entries.size // _ENTRIES_FOR_ALL_CUTS]

        def examples_at(some: Array) -> Iterator[Example]:
            for share in some[::-1]:
                logger.info("Learning from the visits that followed the first %.0f%% of the votes", 100 * share)
                if (at := cut(data, share, _CASES // len(shares))).cases:
                    yield from _examples(Blend(next(self.arrays(at.past, [choice]))), at)

        earlier = list(examples_at(shares[shares < SCORED_CUT]))
        trees = fit_trees([example for example in earlier if example.end_ms < scored.past.view.before_ms])
        [arrays] = self.arrays(scored.past, [choice])
        return Trial(
            choice,
            Blend({**arrays, **trees}, fit_ratings(scored.past, len(scored.past.items))),
            lambda: fit_trees([*earlier, *examples_at(shares[shares >= SCORED_CUT])]),
        )


def fit_trees(examples: Sequence[Example]) -> Arrays:
    """None from too few, and the first stage's guesses then rank."""
    if len(examples) < _MIN_EXAMPLES:
        return {}
    features, is_wanted, weights, _ = zip(*examples, strict=True)
    sizes = list(map(len, is_wanted))
    by_row = np.repeat(weights, sizes)
    rows = lightgbm().Dataset(
        np.concatenate(features), np.concatenate(is_wanted), weight=by_row / by_row.mean(), group=sizes
    )
    text = lightgbm().train(_BOOSTING, rows, _TREES).model_to_string()
    return {"trees": np.frombuffer(text.encode(), np.uint8)}


def _examples(model: Blend, at: Cut) -> list[Example]:
    """Each user counts as one, however many visits they made."""
    everything, visits, examples = np.ones(len(at.past.items), bool), Counter(case.user for case in at.cases), []
    random = np.random.default_rng(0)
    for user, past, wanted, end_ms in at.cases:
        (items, features, _, _), _ = model.candidates(past, unseen(past.items, everything))
        if (is_wanted := np.isin(items, wanted)).any():
            is_kept = is_wanted | (random.random(len(items)) < _UNWANTED_SHARE)
            examples.append(Example(features[is_kept], is_wanted[is_kept], 1 / visits[user], end_ms))
    return examples
