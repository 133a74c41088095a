from collections import Counter

import pytest

from reelrank.app import open_runtime
from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.features.experiments.parts import open_evaluator, open_experiments
from reelrank.features.experiments.plan.assignment import Arm, Assignments, arm_in
from tests.features.experiments.helpers import experiment_of
from tests.support.waiting import wait_until

USERS = [str(number) for number in range(20_000)]


def arms(shares, **more):
    experiment = experiment_of(shares, **more)
    return [(arm := arm_in(experiment, user)) and arm.model for user in USERS]


def test_users_are_split_as_planned():
    shares = {model: count / len(USERS) for model, count in Counter(arms({"a": 0.6, "b": 0.1, "c": 0.2})).items()}
    assert shares == pytest.approx({"a": 0.6, "b": 0.1, "c": 0.2, None: 0.1}, abs=0.01)


def test_another_salt_splits_them_independently():
    halves = {"a": 0.5, "b": 0.5}
    pairs = Counter(zip(arms(halves), arms(halves, salt="other"), strict=True))
    assert list(pairs.values()) == pytest.approx([len(USERS) / 4] * 4, rel=0.05)


def test_nobody_changes_sides_when_a_canary_grows():
    moves = set(zip(arms({"a": 0.05, "b": 0.05}), arms({"a": 0.5, "b": 0.5}), strict=True))
    assert moves == {("a", "a"), ("b", "b"), (None, "a"), (None, "b")}


@pytest.fixture
def runtime(either_db):
    with open_runtime(either_db) as runtime:
        yield runtime


def test_workers_agree_follow_the_database_and_outlast_it(runtime, monkeypatch, caplog):
    experiments = open_experiments(runtime)
    first, second = Assignments(experiments), Assignments(experiments)
    assert first.arm_for("1") is None
    experiments.add(experiment_of({"z": 0.5, "b": 0.5}))
    given = [first.arm_for(user) for user in USERS[:50]]
    assert given == [second.arm_for(user) for user in USERS[:50]]
    assert set(given) == {Arm("test", "z"), Arm("test", "b")}
    assert experiments.running().control == "z"

    def down(*_):
        raise Unavailable("database", "It is down.")

    with monkeypatch.context() as patch:
        patch.setattr(runtime.database, "query_often", down)
        assert [first.arm_for(user) for user in USERS[:50]] == given
        assert caplog.text.count("It is down") == 1
    with pytest.raises(ReelrankError, match="never overlap"):
        experiments.add(experiment_of({"a": 0.5, "b": 0.5}, name="second"))
    open_evaluator(runtime).stop("test")
    wait_until(lambda: first.arm_for("1") is None, "the stop")
