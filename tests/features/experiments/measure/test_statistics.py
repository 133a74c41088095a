import pytest
from scipy.stats import chisquare, norm

from benchmarks.peeking import reelrank_judge, share_with_a_winner, z_test
from reelrank.features.experiments.measure.statistics import analyse, compare
from reelrank.features.experiments.plan.state import Users
from tests.features.experiments.helpers import experiment_of

EVEN = experiment_of({"a": 0.5, "b": 0.5})


def judged(users, hits):
    return Users(users, users, hits)


@pytest.mark.parametrize(("rate", "share"), [(0.2, 0.5), (0.01, 0.05)])
def test_daily_peeking_finds_a_winner_in_at_most_one_a_a_test_in_twenty(rate, share):
    assert share_with_a_winner(reelrank_judge(share), 1000, 28, 1000, (rate, rate), share) <= 0.05


def test_the_same_peeking_fools_a_plain_z_test():
    assert share_with_a_winner(z_test, 200, 28, 1000, (0.2, 0.2)) > 0.15


def test_a_true_lift_is_found():
    assert share_with_a_winner(reelrank_judge(), 200, 28, 1000, (0.2, 0.22)) > 0.8


def test_the_interval_ends_where_the_likelihood_ratio_reaches_twenty():
    found = compare("b", judged(1000, 300), judged(1000, 200), 100)
    variance, mixture, radius = 0.25 * 0.75 / 500, 0.01 * 0.25 * 0.75, found.high - found.difference
    assert norm.pdf(radius, 0, (variance + mixture) ** 0.5) / norm.pdf(radius, 0, variance**0.5) == pytest.approx(20)
    assert (found.verdict, found.difference) == ("better", pytest.approx(0.1))
    assert compare("b", judged(1000, 200), judged(1000, 300), 100).verdict == "worse"


@pytest.mark.parametrize(
    "users", [{}, {"a": judged(99, 0), "b": judged(99, 99)}, {"a": judged(900, 0), "b": judged(900, 9)}]
)
def test_too_few_users_or_hits_is_not_enough_data(users):
    [found] = analyse(EVEN, users, 0).comparisons
    assert (found.verdict, found.low) == ("not enough data", None)


@pytest.mark.parametrize(("in_b", "alarm"), [(5164, False), (5165, True)])
def test_the_sample_ratio_alarm_is_at_one_in_a_thousand(in_b, alarm):
    found = analyse(EVEN, {"a": judged(10_000 - in_b, 500), "b": judged(in_b, 1000)}, 0)
    assert found.sample_ratio_p == pytest.approx(chisquare([10_000 - in_b, in_b]).pvalue)
    assert (found.sample_ratio_alarm, found.comparisons[0].verdict) == (alarm, "invalid" if alarm else "better")


def test_more_arms_widen_each_interval():
    users = dict.fromkeys("abc", judged(1000, 200))
    three = analyse(experiment_of(dict.fromkeys("abc", 0.2)), users, 0)
    assert three.comparisons[0].high > analyse(EVEN, users, 0).comparisons[0].high
