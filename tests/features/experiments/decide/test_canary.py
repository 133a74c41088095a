import pytest
from sqlalchemy import select

from reelrank.db.tables import alerts
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.features.experiments.decide.evaluator import ExperimentMonitor
from reelrank.features.experiments.measure.statistics import analyse
from reelrank.features.experiments.parts import open_evaluator, open_launcher
from reelrank.features.experiments.plan.state import Users
from reelrank.features.recommend.impressions.log import Impression
from reelrank.features.recommend.parts import open_registry
from reelrank.features.recommend.versions.registry import Registry
from tests.features.recommend.helpers import log_impressions

HOUR_MS = 3_600_000
OLD, NEW = "als-1", "als-2"


class Trial:
    """A canary on a clock of its own. Every check is by a new evaluator, as after a restart."""

    def __init__(self, runtime):
        self.runtime = runtime
        self.registry = open_registry(runtime)
        for _ in OLD, NEW:
            self.registry.register("als", {})
        self.registry.promote(OLD, "the first")
        self.started = open_launcher(runtime).start_canary(
            "trial", NEW, [5, 50, 100], window_ms=DAY_MS, step_ms=HOUR_MS, limit_ms=14 * DAY_MS
        )
        self.time_ms = now_ms()

    def serve(self, arm, count, **outcome):
        log_impressions(self.runtime, [Impression("ann", 0, arm, ["1"], "trial", arm, **outcome)] * count)

    def evaluator(self):
        return open_evaluator(self.runtime)

    def check(self, hours=0, old=None, new=None):
        self.time_ms += hours * HOUR_MS
        analysis = old and analyse(self.started, {OLD: old, NEW: new}, self.time_ms)
        return self.evaluator().check("trial", analysis)

    def reach_the_last_step(self):
        for _ in range(2):
            self.serve(NEW, 100)
            self.check(hours=1)

    def alerts(self):
        return sorted(row.kind for row in self.runtime.database.query(select(alerts)))


@pytest.fixture
def trial(runtime, set_clock):
    trial = Trial(runtime)
    set_clock(lambda: trial.time_ms)
    return trial


def test_a_step_needs_its_time_and_its_own_requests_and_promotion_needs_the_hit_rate(trial):
    trial.serve(NEW, 100)
    assert trial.check().shares[NEW] == 0.05
    assert trial.check(hours=1).shares == {OLD: 0.5, NEW: 0.5}
    assert trial.check(1, Users(300, 300, 60), Users(300, 300, 150)).status == "running"
    trial.serve(NEW, 100)
    assert trial.check(1, Users(300, 300, 60), Users(300, 300, 60)).status == "running"
    found = trial.check(1, Users(30_000, 30_000, 6000), Users(30_000, 30_000, 6000))
    assert [decision.action for decision in found.decisions] == ["started", "grew to 50%", "promoted"]
    assert (found.decisions[-1].requests[NEW].count, found.decisions[-1].analysis) == (200, found.analysis)
    assert (trial.registry.live().label, trial.alerts()) == (NEW, [])


@pytest.mark.parametrize(
    ("outcome", "reason"),
    [({"failed": True}, "failed"), ({"fallback": True}, "fell back"), ({"latency_ms": 251}, "took over 250 ms")],
)
def test_a_new_fault_is_seen_behind_a_long_good_record(trial, outcome, reason):
    trial.serve(NEW, 3000)
    trial.check()
    trial.serve(NEW, 9, **outcome)
    assert trial.check().status == "running"
    trial.serve(NEW, 1, **outcome)
    assert f"10 of 10 requests {reason}" in trial.check().decisions[-1].reason
    assert trial.check().status == "rolled back"
    assert (trial.registry.live().label, trial.alerts()) == (OLD, ["canary_rolled_back"])


def test_trouble_in_both_arms_is_not_the_candidates_fault(trial):
    for arm in OLD, NEW:
        trial.serve(arm, 100, failed=True, latency_ms=900)
        trial.serve(arm, 100)
    assert trial.check(hours=1).step == 1


def test_an_excess_that_is_not_proven_holds_it_at_its_step(trial):
    trial.serve(NEW, 97)
    trial.serve(NEW, 3, failed=True)
    found = trial.check(hours=1)
    assert (found.status, found.step) == ("running", 0)


@pytest.mark.parametrize(
    ("new", "reason", "kinds"),
    [
        (Users(1000, 1000, 100), "worse", ["canary_rolled_back"]),
        (Users(700, 700, 600), "differ in size", ["canary_rolled_back", "sample_ratio"]),
    ],
)
def test_a_worse_hit_rate_or_a_skewed_split_rolls_it_back(trial, new, reason, kinds):
    found = trial.check(0, Users(1000, 1000, 200), new)
    assert (found.status, reason in found.decisions[-1].reason, trial.alerts()) == ("rolled back", True, kinds)


def test_it_is_rolled_back_if_undecided_at_the_deadline(trial):
    trial.reach_the_last_step()
    assert "still waiting for proof" in trial.check(hours=14 * 24).decisions[-1].reason
    assert trial.registry.live().label == OLD


def test_a_crash_just_after_the_promotion_loses_nothing(trial, monkeypatch):
    trial.reach_the_last_step()
    promote = Registry.promote

    def promote_and_die(*arguments):
        promote(*arguments)
        raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(Registry, "promote", promote_and_die)
        with pytest.raises(SystemExit):
            trial.check(1, Users(300, 300, 60), Users(300, 300, 150))
    assert (trial.check().status, trial.registry.live().label) == ("promoted", NEW)


def test_it_does_not_overrule_a_change_of_the_live_model(trial):
    trial.registry.promote("popularity", "by hand")
    assert (trial.check().status, trial.registry.live().label) == ("stopped", "popularity")


def test_the_monitor_starts_one_analysis_at_a_time_and_guards_meanwhile(trial):
    class Children(list):
        def start(self, *command):
            self.append(command)

        def reap(self, _):
            return None

    monitor = ExperimentMonitor(trial.evaluator(), children := Children())
    for hours, analyses in (5, 0), (1, 1), (7, 1):
        trial.time_ms += hours * HOUR_MS
        monitor.tick()
        assert children == [("experiment", "show", "trial")] * analyses
    trial.serve(NEW, 10, failed=True)
    trial.time_ms += 5000
    monitor.tick()
    assert trial.alerts() == ["canary_rolled_back"]
