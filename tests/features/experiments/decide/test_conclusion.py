import pytest

from reelrank.features.experiments.decide.conclusion import conclude
from reelrank.features.experiments.measure.statistics import analyse
from reelrank.features.experiments.plan.state import Requests, Users
from tests.features.experiments.helpers import experiment_of


def concluded(judged, *rates, **requests):
    experiment = experiment_of(dict.fromkeys("abc"[: len(rates)], 1 / len(rates)), requests=requests)
    users = [Users(judged, judged, round(judged * rate)) for rate in rates]
    experiment.analysis = analyse(experiment, dict(zip(experiment.shares, users, strict=True)), 0)
    return conclude(experiment)


@pytest.mark.parametrize(
    ("rates", "winner"),
    [((0.2, 0.5), "b"), ((0.5, 0.2), "a"), ((0.2, 0.4, 0.6), "c"), ((0.5, 0.2, 0.2), "a"), ((0.5, 0.2, 0.5), None)],
)
def test_the_winner_has_beaten_the_control_or_is_the_control_and_has_beaten_all(rates, winner):
    assert concluded(1000, *rates).winner == winner


def test_the_users_that_a_test_asks_for_settle_it_and_far_fewer_do_not():
    more = concluded(200, 0.3, 0.35).users_needed // 2  # for each arm
    assert [concluded(200 + added, 0.3, 0.35).winner for added in (more * 8 // 10, more + 20)] == [None, "b"]


def test_rare_hits_ask_for_more_than_the_minimum_and_level_arms_for_no_figure():
    assert concluded(200, 0.01, 0.01).users_needed == pytest.approx(600, rel=0.2)
    assert concluded(200, 0, 0).users_needed > 1000
    assert concluded(500, 0.3, 0.3) == ("There is no clear winner. The arms are level.", None, None)


@pytest.mark.parametrize(
    ("rates", "requests", "winner"),
    [
        ((0.2, 0.5), {"b": Requests(1000, 101, 101)}, None),
        ((0.2, 0.5), {"b": Requests(1000, 100, 900)}, "b"),
        ((0.2, 0.5), {"b": Requests(1000, 0, 1000)}, None),
        ((0.5, 0.2), {"b": Requests(1000, 1000, 1000)}, None),
        ((0.2, 0.5, 0.6), {"a": Requests(1000, 1000, 1000)}, None),
        ((0.2, 0.4, 0.6), {"c": Requests(1000, 1000, 1000)}, "b"),
        ((0.4, 0.2, 0.6), {"c": Requests(1000, 1000, 1000)}, "a"),
    ],
)
def test_an_arm_for_which_popularity_stood_in_neither_wins_nor_is_beaten(rates, requests, winner):
    assert concluded(1000, *rates, **requests).winner == winner
