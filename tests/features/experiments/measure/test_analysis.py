from unittest.mock import Mock

import pytest

from reelrank.domain.times import DAY_MS
from reelrank.features.experiments.decide.evaluator import ExperimentMonitor
from reelrank.features.experiments.jobs import update_experiment
from reelrank.features.experiments.parts import open_evaluator, open_experiments, open_launcher
from reelrank.features.experiments.plan.state import Users
from reelrank.features.recommend.impressions.log import Impression
from reelrank.features.recommend.parts import open_registry
from tests.features.experiments.helpers import experiment_of, watch
from tests.features.recommend.helpers import log_impressions
from tests.support.commands import invoke, invoke_json


def test_each_user_has_one_outcome_in_the_arm_that_they_were_assigned(site, runtime, with_spark, set_clock):
    open_experiments(runtime).add(experiment_of({"a": 0.5, "b": 0.5}))  # its window is 1,000 ms
    log_impressions(
        runtime,
        [
            *(Impression("eager", 100 + n, "a", ["1", "2"], "test", "a") for n in range(50)),
            Impression("late", 100, "a", ["1"], "test", "a"),
            Impression("late", 1100, "a", ["1", "2"], "test", "a"),
            Impression("empty", 100, "a", [], "test", "a"),
            Impression("fell back", 100, "popularity", ["1"], "test", "b", fallback=True, failed=True),
            Impression("early", 100, "b", ["1"], "test", "b"),
            Impression("still open", 4500, "b", ["1"], "test", "b"),
            Impression("outside", 100, "a", ["1"]),
            Impression("elsewhere", 100, "a", ["1"], "other", "a"),
        ],
    )
    watch(site, ("eager", "1", 200), ("eager", "2", 200), ("late", "1", 1100), ("late", "2", 1100))
    watch(site, ("fell back", "1", 1099), ("early", "1", 99), ("still open", "1", 4600), ("outside", "1", 200))
    set_clock(lambda: 5000)
    found = with_spark(update_experiment, runtime, "test")
    assert found.analysis.users == {"a": Users(3, 3, 1), "b": Users(3, 2, 1)}
    assert (found.requests["a"].count, found.requests["b"].fallbacks) == (53, 1)
    set_clock(lambda: 5499)
    assert update_experiment(runtime, "test") == found
    set_clock(lambda: 5500)
    with pytest.raises(AssertionError, match="Spark"):  # the open window has closed
        update_experiment(runtime, "test")


def test_an_experiment_is_started_shown_and_stopped(settings, runtime):
    assert invoke_json(settings, "experiment", "check")["status"] == "none running"
    label = open_registry(runtime).register("als", {}).label
    started = invoke_json(settings, "experiment", "start", label, "--split", "90%/10%")
    assert [(arm["model"], arm["share"]) for arm in started["arms"]] == [("popularity", 0.9), (label, 0.1)]
    assert (started["users_needed"], started["problem"]["kind"]) == (None, "experiment_unchecked")
    assert "It is not analysed yet." in invoke(settings, "experiment", "show").output
    assert invoke_json(settings, "experiment", "check") == started | {"problem": None}
    assert "stopped: by an operator" in invoke(settings, "experiment", "stop").output
    assert f"A/B test of {label} against popularity, stopped" in invoke(settings, "experiment", "list").output
    again = invoke(settings, "experiment", "start", label, "--name", started["name"], status=1)
    assert "Choose another name" in again.output


def test_bad_requests_are_refused_with_a_remedy(settings, runtime):
    open_registry(runtime).register("als", {})
    for arguments, remedy in {
        "start nothing-7": "models list",
        "start als-1 als-1": "different models",
        "start als-1 --split 60,60": "at most 100",
        "start als-1 --split nan,5": "above 0",
        "start als-1 --split half": "Write it as",
        "start als-1 --name \x00\ud800": "letters",
        "start als-1 --window 0s": "Give one",
        "start als-1 --window 999d": "up to a year",
        "canary popularity": "live already",
        "canary als-1 --steps 25,5": "rising",
        "canary als-1 --steps 5,80": "at most 50",
        "canary als-1 --deadline 1h": "later one",
        "show": "no experiment",
        "show \x00\ud800": "experiment list",
        "stop": "No experiment is running",
    }.items():
        assert remedy in invoke(settings, "experiment", *arguments.split(), status=1).output
    assert open_experiments(runtime).recent() == []


def test_a_stop_is_followed_by_a_final_analysis_which_judges_every_user(site, runtime, settings, with_spark):
    label = open_registry(runtime).register("als", {}).label
    started_ms = open_launcher(runtime).start_test("trial", [label], None, DAY_MS).started_ms
    for arm, hits in ("popularity", 58), (label, 114):
        log_impressions(runtime, [Impression(f"{arm} {n}", started_ms, arm, ["1"], "trial", arm) for n in range(200)])
        watch(site, *((f"{arm} {n}", "1", started_ms) for n in range(hits)))
    watch(site, (f"{label} 199", "1", started_ms + DAY_MS // 2))  # within its window, but after the stop
    printed = with_spark(invoke, settings, "experiment", "stop").stdout
    assert f"{label} is the winner: 57% of its users had a hit, against 29% for popularity." in printed
    assert f"`reelrank models promote {label}`" in printed
    assert [arm["users"]["with_hit"] for arm in invoke_json(settings, "experiment", "show")["arms"]] == [58, 114]


def test_up_makes_the_final_analysis_that_a_stop_left_out(runtime, settings):
    label = open_registry(runtime).register("als", {}).label
    open_launcher(runtime).start_test("trial", [label], None, DAY_MS)
    log_impressions(runtime, [Impression("ann", 0, label, ["1"], "trial", label)])
    assert "has had no final analysis" in invoke(settings, "experiment", "stop", "--no-analysis").stdout
    ExperimentMonitor(open_evaluator(runtime), children := Mock()).tick()
    children.start.assert_called_once_with("experiment", "show", "trial")
