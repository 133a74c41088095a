"""What a canary does next, given the evidence so far. It reads and writes nothing."""

from reelrank.domain.times import describe_duration
from reelrank.domain.wording import counted
from reelrank.features.experiments.measure.guards import excesses
from reelrank.features.experiments.measure.statistics import describe_comparison
from reelrank.features.experiments.plan.state import Canary, Experiment, Requests


def advance(experiment: Experiment, canary: Canary, live: str, time_ms: int) -> None:
    """`live` is the label of the live model."""
    if live == experiment.candidate:
        experiment.end(time_ms, "promoted", f"{live} was made live")
    elif live != experiment.control:
        experiment.end(time_ms, "stopped", f"the live model changed to {live}, so the comparison no longer applies")
    elif fault := _fault(experiment, canary):
        experiment.end(time_ms, "rolled back", fault)
    elif waiting := waiting_for(experiment, canary, time_ms):
        if time_ms >= canary.deadline_ms:
            experiment.end(time_ms, "rolled back", f"at its deadline it was still waiting for {waiting}")
    elif experiment.step + 1 < len(canary.steps):
        experiment.step += 1
        experiment.step_started_ms, experiment.requests_before_step = time_ms, _requests(experiment)
        experiment.shares = dict.fromkeys(experiment.shares, canary.steps[experiment.step])
        experiment.decide(time_ms, f"grew to {100 * canary.steps[experiment.step]:g}%", "every guard held")
    else:
        assert experiment.analysis
        evidence = describe_comparison(experiment.analysis.comparisons[0])
        experiment.end(time_ms, "promoted", f"every guard held; its hit rate: {evidence}")


def waiting_for(experiment: Experiment, canary: Canary, time_ms: int) -> str | None:
    """What keeps it at this step, if anything does."""
    if (left_ms := experiment.step_started_ms + canary.step_ms - time_ms) > 0:
        return f"this step's last {describe_duration(left_ms)}"
    if (missing := experiment.requests_before_step + canary.step_requests - _requests(experiment)) > 0:
        return counted(missing, "more request")
    if excess := next(excesses(experiment, canary, experiment.requests), None):
        return f"a better record: {excess}"
    if experiment.step + 1 == len(canary.steps) and not _keeps_hit_rate(experiment, canary):
        return f"proof that it loses less than {canary.max_hit_rate_loss:.0%} of the control's hit rate"
    return None


def _fault(experiment: Experiment, canary: Canary) -> str | None:
    for requests in experiment.recent_requests, experiment.requests:
        if proven := [excess for excess in excesses(experiment, canary, requests) if excess.is_proven]:
            return str(proven[0])
    if analysis := experiment.analysis:
        if analysis.sample_ratio_alarm:
            return f"its arms differ in size (p = {analysis.sample_ratio_p:.1g}), so lists are being lost"
        if analysis.comparisons[0].verdict == "worse":
            return f"its hit rate: {describe_comparison(analysis.comparisons[0])}"
    return None


def _keeps_hit_rate(experiment: Experiment, canary: Canary) -> bool:
    if not (analysis := experiment.analysis):
        return False
    low, control_rate = analysis.comparisons[0].low, analysis.users[experiment.control].rate
    return low is not None and control_rate is not None and low > -canary.max_hit_rate_loss * control_rate


def _requests(experiment: Experiment) -> int:
    return experiment.requests.get(experiment.candidate, Requests()).count
