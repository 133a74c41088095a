"""Comparing arms, with intervals that stay valid however often people look."""

import math
from bisect import bisect_left
from collections.abc import Mapping

from reelrank.features.experiments.plan.state import Analysis, Comparison, Experiment, Users, Verdict

ALPHA = 0.05
SAMPLE_RATIO_ALARM_P = 0.001

_MIXTURE_WIDTH = 0.1  # in standard deviations of one user's outcome: the size of effect that is found soonest
_FEWEST_OF_EACH_OUTCOME = 10  # with fewer hits or misses, the normal approximation is poor
_FEWEST_EXPECTED_USERS = 5  # likewise for the chi-squared test
_MOST_USERS = 10_000_000


def analyse(experiment: Experiment, users: Mapping[str, Users], time_ms: int) -> Analysis:
    users = {model: users.get(model, Users()) for model in experiment.shares}
    ratio_p = sample_ratio_p(experiment.shares, users)
    is_skewed = ratio_p < SAMPLE_RATIO_ALARM_P
    control, *others = users
    alpha = ALPHA / len(others)  # so that the 5% covers all comparisons together
    comparisons = [
        Comparison(model, "invalid")
        if is_skewed
        else compare(model, users[model], users[control], experiment.min_users, alpha)
        for model in others
    ]
    return Analysis(time_ms, users, comparisons, ratio_p, is_skewed)


def compare(model: str, arm: Users, control: Users, min_users: int, alpha: float = ALPHA) -> Comparison:
    """The interval is a normal-mixture confidence sequence: with chance 1 - alpha it holds the truth at every look."""
    hits, judged = arm.with_hit + control.with_hit, arm.judged + control.judged
    if min(arm.judged, control.judged) < min_users or min(hits, judged - hits) < _FEWEST_OF_EACH_OUTCOME:
        return Comparison(model, "not enough data")
    rate, control_rate = arm.with_hit / arm.judged, control.with_hit / control.judged
    pooled = _variance(hits / judged)
    # Either estimate alone can be far too small when one arm is much the smaller.
    variance = max(
        pooled * (1 / arm.judged + 1 / control.judged),
        _variance(rate) / arm.judged + _variance(control_rate) / control.judged,
    )
    mixture = _MIXTURE_WIDTH**2 * pooled
    radius = math.sqrt(variance * (1 + variance / mixture) * math.log((1 + mixture / variance) / alpha**2))
    difference = rate - control_rate
    low, high = max(-1.0, difference - radius), min(1.0, difference + radius)
    verdict: Verdict = "better" if low > 0 else "worse" if high < 0 else "no clear difference"
    return Comparison(model, verdict, difference, low, high)


def users_needed(experiment: Experiment, users: Mapping[str, Users], model: str) -> int | None:
    """About how many more judged users, in all arms together, until that arm has a verdict.

    It assumes that the rates seen so far hold. None if no number would do then.
    """
    pair, planned = (model, experiment.control), sum(experiment.shares.values())
    pooled = (sum(users[arm].with_hit for arm in pair) + 1) / (sum(users[arm].judged for arm in pair) + 2)
    alpha = ALPHA / (len(users) - 1)

    def verdict(more: int) -> Verdict:
        grown = []
        for arm in pair:
            seen, added = users[arm], int(more * experiment.shares[arm] / planned)
            rate = seen.with_hit / seen.judged if seen.with_hit else 0 if has_enough else pooled
            grown.append(Users(0, seen.judged + added, seen.with_hit + round(rate * added)))
        return compare(model, grown[0], grown[1], experiment.min_users, alpha).verdict

    has_enough = compare(model, users[model], users[experiment.control], experiment.min_users).low is not None
    unsettled = ("not enough data", "no clear difference") if has_enough else ("not enough data",)
    more = bisect_left(range(_MOST_USERS), True, key=lambda more: verdict(more) not in unsettled)
    step: int = 10 ** max(0, len(str(more)) - 2)
    return math.ceil(more / step) * step if more < _MOST_USERS else None


def sample_ratio_p(shares: Mapping[str, float], users: Mapping[str, Users]) -> float:
    """The chance that a fair split would leave the arms' sizes at least this far from the plan."""
    from scipy.special import chdtrc  # `status` need not wait for it

    everyone = sum(arm.exposed for arm in users.values())
    expected = {model: everyone * share / sum(shares.values()) for model, share in shares.items()}
    if min(expected.values()) < _FEWEST_EXPECTED_USERS:
        return 1.0
    statistic = sum((users[model].exposed - count) ** 2 / count for model, count in expected.items())
    return float(chdtrc(len(shares) - 1, statistic))


def _variance(rate: float) -> float:
    return rate * (1 - rate)


def describe_comparison(comparison: Comparison) -> str:
    if comparison.verdict == "invalid":
        return "invalid, since the arms' sizes are not as planned"
    if comparison.verdict == "failing":
        return "not compared, since popularity stood in for a model"
    if comparison.difference is None or comparison.low is None or comparison.high is None:
        return comparison.verdict
    difference, low, high = (100 * value for value in (comparison.difference, comparison.low, comparison.high))
    return f"{comparison.verdict}, {difference:+.1f} points ({low:+.1f} to {high:+.1f})"
