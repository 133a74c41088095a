"""The quick guards: errors, fallbacks and latency, counted straight from the impression log."""

from collections.abc import Iterator
from typing import NamedTuple

from reelrank.eventlog.base import EventLog
from reelrank.features.experiments.plan.state import Canary, Experiment, Requests
from reelrank.features.recommend.impressions.log import Impression, read_impressions

MAX_SLOW_RATE = 0.05  # which makes the limit on latency one on its 95th percentile
MAX_ERROR_RATE = 0.1  # of an arm that is compared with another
RECENT_REQUESTS = 1000

_FEWEST_BAD_REQUESTS = 10  # a model's first requests in each worker are slow
_PROOF_P = 0.001


class Excess(NamedTuple):
    """The candidate has more bad requests than the control's rate and the allowance together."""

    what: str
    bad: int
    requests: int
    allowed_rate: float

    @property
    def is_proven(self) -> bool:
        from scipy.special import bdtrc  # `status` need not wait for it

        chance = float(bdtrc(self.bad - 1, self.requests, self.allowed_rate))
        return self.bad >= _FEWEST_BAD_REQUESTS and chance < _PROOF_P

    def __str__(self) -> str:
        return f"{self.bad:,} of {self.requests:,} requests {self.what}, and {self.allowed_rate:.1%} were allowed"


def count_requests(experiment: Experiment, log: EventLog) -> None:
    """Takes in what was logged since the last call. Counts and offsets are saved together, so none counts twice."""
    if experiment.recent_requests.get(experiment.candidate, Requests()).count >= RECENT_REQUESTS:
        experiment.recent_requests = {}
    extent = log.extent()
    counted = experiment.counted.offsets if experiment.counted.log_id == extent.log_id else {}
    for impression in read_impressions(log, counted, extent):
        _count(experiment, impression)
    experiment.counted = extent.end_position


def excesses(experiment: Experiment, canary: Canary, requests: dict[str, Requests]) -> Iterator[Excess]:
    """Measured against the control, so that trouble which both arms share is not blamed on the candidate."""
    own, control = (requests.get(arm, Requests()) for arm in (experiment.candidate, experiment.control))
    for what, bad, control_bad, allowance in (
        ("failed", own.errors, control.errors, canary.max_error_rate),
        ("fell back to popularity", own.fallbacks, control.fallbacks, canary.max_fallback_rate),
        (f"took over {experiment.slow_ms:g} ms", own.slow, control.slow, MAX_SLOW_RATE),
    ):
        allowed_rate = allowance + control_bad / max(1, control.count)
        if bad > allowed_rate * own.count:
            yield Excess(what, bad, own.count, allowed_rate)


def failing_arms(experiment: Experiment) -> dict[str, str]:
    """Those whose hit rate is popularity's more than their model's, each with the reason."""
    failing = {}
    for model, seen in experiment.requests.items():
        if seen.errors >= _FEWEST_BAD_REQUESTS and seen.errors > MAX_ERROR_RATE * seen.count:
            failing[model] = f"{model} failed {seen.errors:,} of its {seen.count:,} requests"
        elif seen.fallbacks == seen.count >= _FEWEST_BAD_REQUESTS:
            failing[model] = f"{model} made none of its {seen.count:,} lists"
    return failing


def _count(experiment: Experiment, impression: Impression) -> None:
    if impression.experiment == experiment.name and impression.arm in experiment.shares:
        for by_arm in experiment.requests, experiment.recent_requests:
            requests = by_arm.setdefault(impression.arm, Requests())
            requests.count += 1
            requests.errors += impression.failed
            requests.fallbacks += impression.fallback or impression.model != impression.arm
            requests.slow += impression.latency_ms > experiment.slow_ms
