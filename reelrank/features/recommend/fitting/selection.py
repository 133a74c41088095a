"""The fitter of each model, and whether a new version should replace the live one."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from reelrank.features.recommend.fitting import fitters
from reelrank.features.recommend.fitting.blend import BlendFitter
from reelrank.features.recommend.fitting.data import Case, TrainingData
from reelrank.features.recommend.fitting.fitters import Fitter, Trial
from reelrank.features.recommend.fitting.metrics import ndcgs
from reelrank.features.recommend.registry import Version

FITTERS: dict[str, Fitter] = {
    fitter.model.name: fitter
    for fitter in (
        BlendFitter(),
        fitters.AlsFitter(),
        fitters.CooccurrenceFitter(),
        fitters.ExactCooccurrenceFitter(),
        fitters.TrendingFitter(),
        fitters.PopularityFitter(),
    )
}
_COLLAPSE_ERRORS = 3


class Verdict(NamedTuple):
    is_better: bool
    reason: str


def judge(
    model: str,
    trial: Trial,
    scores: Mapping[str, float],
    live: Version | None,
    past: TrainingData,
    cases: Sequence[Case],
) -> Verdict:
    """The live version has seen the held-out votes, so its recipe is fitted again without them to compete."""
    if live is None:
        return Verdict(True, "no model was live")
    if live.model not in FITTERS:
        return Verdict(False, f"{live.label} cannot be scored offline; compare them in an experiment")
    if not scores:
        is_refresh = model == live.model and not live.scores
        return Verdict(is_refresh, "it has newer data" if is_refresh else "there are too few users to compare them")

    ndcg = scores["ndcg"]
    if model != live.model:
        rival = ndcgs(FITTERS[live.model].trial(past, cases, [live.settings]).lists, cases).mean()
        return Verdict(bool(ndcg > rival), f"its NDCG@10 is {ndcg:.4f}, and that of {live.label} is {rival:.4f}")
    # The trial has picked among the settings that the live one had, so only the data can have made it worse.
    if live.scores:
        error = math.hypot(scores["ndcg_error"], live.scores["ndcg_error"])
        if ndcg < live.scores["ndcg"] - _COLLAPSE_ERRORS * error:
            return Verdict(False, f"its NDCG@10 fell to {ndcg:.4f} from the {live.scores['ndcg']:.4f} of {live.label}")
    return Verdict(True, f"it has the newest data, and its NDCG@10 of {ndcg:.4f} is no clear fall")
