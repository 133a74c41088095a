"""The fitter of each model, and whether a new version should replace the live one."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from reelrank.features.recommend.fitting import fitters
from reelrank.features.recommend.fitting.blend import BlendFitter
from reelrank.features.recommend.fitting.data import Cut, TrainingData
from reelrank.features.recommend.fitting.fitters import Fitter
from reelrank.features.recommend.fitting.metrics import lists_for, ndcgs
from reelrank.features.recommend.versions.registry import Version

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


def judge(model: str, scores: Mapping[str, float], live: Version | None, data: TrainingData, scored: Cut) -> Verdict:
    """The live version has seen what followed the cut, so its recipe is fitted again on the past to compete."""
    if live is None:
        return Verdict(True, "no model was live")
    if live.model not in FITTERS:
        return Verdict(False, f"{live.label} cannot be scored offline; compare them in an experiment")
    if not scores:
        is_refresh = model == live.model and not live.scores
        return Verdict(is_refresh, "it has newer data" if is_refresh else "there are too few users to compare them")

    ndcg = scores["ndcg"]
    if model != live.model:
        refitted = FITTERS[live.model].trial(data, scored, live.settings).model
        assert refitted
        rival = ndcgs(lists_for(refitted, scored), scored.cases).mean()
        return Verdict(bool(ndcg > rival), f"its NDCG@10 is {ndcg:.4f}, and that of {live.label} is {rival:.4f}")
    # The recipe is the same, so only the data can have made it worse. Scores without a cut were measured otherwise.
    if live.scores and "cut" in live.data:
        error = math.hypot(scores["ndcg_error"], live.scores["ndcg_error"])
        if ndcg < live.scores["ndcg"] - _COLLAPSE_ERRORS * error:
            return Verdict(False, f"its NDCG@10 fell to {ndcg:.4f} from the {live.scores['ndcg']:.4f} of {live.label}")
    return Verdict(True, f"it has the newest data, and its NDCG@10 of {ndcg:.4f} is no clear fall")
