import json
from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import select, update

from reelrank.app import open_runtime
from reelrank.db import tables
from reelrank.domain.errors import ReelrankError
from reelrank.domain.tally import Tally
from reelrank.domain.times import DAY_MS
from reelrank.domain.times import parse_timestamp as at
from reelrank.feature import Step
from reelrank.feature_list import FEATURES
from reelrank.features.recommend.hooks import train
from reelrank.features.recommend.parts import open_registry
from reelrank.monitoring.runs import recent_runs, recorded_run
from reelrank.ops.schedule.scheduled_run import PartlyDone, scheduled_run, scheduled_steps
from reelrank.ops.schedule.scheduler import Cron, Scheduler
from reelrank.ops.supervision import HEALTHY_MS, KeptRunning
from reelrank.system.supervisor import CommandFailed
from tests.support.commands import invoke, invoke_json

BERLIN = ZoneInfo("Europe/Berlin")
STEPS = scheduled_steps(FEATURES)


class Children:
    """Stands in for the supervisor, and for the clock."""

    def __init__(self, now="2026-03-10T12:00"):
        self.now, self.started, self.status = at(now), [], None

    def start(self, *command):
        self.started.append(self.now)

    def reap(self, command):
        status, self.status = self.status, None
        return status


@pytest.fixture
def children(monkeypatch):
    children = Children()
    for module in "schedule.scheduler", "supervision":
        monkeypatch.setattr(f"reelrank.ops.{module}.now_ms", lambda: children.now)
    return children


def alerts_raised(runtime):
    with runtime.database.transaction() as connection:
        return connection.execute(select(tables.alerts.c.kind, tables.alerts.c.message)).all()


def record(runtime, started, status):
    with recorded_run(runtime.database, "scheduled") as run:
        pass
    with runtime.database.transaction() as connection:
        connection.execute(
            update(tables.runs).where(tables.runs.c.id == run.id).values(started_ms=at(started), status=status)
        )


def scheduler(runtime, children, built="2026-03-10T08:00"):
    cron, built_ms = Cron("0 22 * * *", ZoneInfo("UTC")), built and at(built)
    return Scheduler(runtime.database, runtime.alerts, children, cron, lambda: built_ms)


@pytest.mark.parametrize(
    ("expression", "after", "times"),
    [
        ("0 22 * * *", "2026-03-28T12:00+01:00", ["03-28 22:00 +0100", "03-29 22:00 +0200"]),
        ("30 2 * * *", "2026-03-28T12:00+01:00", ["03-29 03:00 +0200", "03-30 02:30 +0200"]),
        ("30 2 * * *", "2026-10-24T12:00+02:00", ["10-25 02:30 +0200", "10-26 02:30 +0100"]),
        ("30 2 * * *", "2026-10-25T02:10+01:00", ["10-26 02:30 +0100"]),
        ("0 6 * * 0", "2026-03-10T12:00+01:00", ["03-15 06:00 +0100"]),
        ("0 6 11 * fri", "2026-03-10T12:00+01:00", ["03-11 06:00 +0100", "03-13 06:00 +0100"]),
    ],
    ids=["local", "skipped hour", "repeated hour", "within the repeat", "0 is Sunday", "either day"],
)
def test_cron_times(expression, after, times):
    cron, time_ms = Cron(expression, BERLIN), at(after)
    for expected in times:
        time_ms = cron.next_after(time_ms)
        assert f"{datetime.fromtimestamp(time_ms / 1000, BERLIN):%m-%d %H:%M %z}" == expected


@pytest.mark.parametrize("expression", ["daily", "0 25 * * *", "0 0 22 * * *", "0 0 30 2 *", "0 0 */20 * 1#2"])
def test_a_bad_schedule_is_refused(expression):
    with pytest.raises(ReelrankError, match="Bad setting schedule"):
        Cron(expression)


def test_a_run_starts_when_due_and_times_that_pass_during_it_make_one_more(runtime, children):
    tick = scheduler(runtime, children).tick
    for now in "10T12:00", "10T21:59:59", "10T22:00", "10T22:00:01", "11T22:00", "12T23:00":
        children.now = at(f"2026-03-{now}")
        tick()
    assert children.started == [at("2026-03-10T22:00")]
    for _ in range(5):
        children.status = 0
        tick()
    assert children.started[1:] == [at("2026-03-12T23:00")]
    assert alerts_raised(runtime) == []


@pytest.mark.parametrize(
    ("built", "last", "runs"),
    [
        (None, ("2026-03-09T22:00", "ok"), 1),
        ("2026-03-10T08:00", None, 0),
        ("2026-03-09T08:00", None, 1),
        ("2026-03-09T22:01", ("2026-03-09T22:00", "ok"), 0),
        ("2026-03-01T22:01", ("2026-03-09T22:00", "failed"), 0),
        ("2026-03-10T08:00", ("2026-03-01T22:00", "ok"), 1),
        ("2026-03-09T22:01", ("2026-03-09T22:00", "running"), 1),
        ("2026-03-09T22:01", ("2026-03-09T22:00", "interrupted"), 1),
    ],
)
def test_at_start_a_missed_or_interrupted_run_is_made_up_once(runtime, children, built, last, runs):
    if last:
        record(runtime, *last)
    tick = scheduler(runtime, children, built).tick
    for _ in range(5):
        children.status = 0
        tick()
    assert len(children.started) == runs


def test_two_hosts_start_each_run_once(either_db, children):
    hosts = [children, Children()]
    ticks = [scheduler(open_runtime(either_db), host).tick for host in hosts]
    # One host's run has ended before the other finds that it is due.
    for now, order in ("10T12:00", (0, 1)), ("10T22:00", (0, 0, 1, 1)), ("11T22:00", (1, 1, 0, 0)):
        for number in order:
            hosts[number].now = children.now = at(f"2026-03-{now}")
            hosts[number].status = 0
            ticks[number]()
    assert [host.started for host in hosts] == [[at("2026-03-10T22:00")], [at("2026-03-11T22:00")]]


def test_runs_never_overlap(runtime, children):
    tick = scheduler(runtime, children, built=None).tick
    with runtime.database.lock("run"):
        tick()
        with pytest.raises(ReelrankError, match="under way"):
            scheduled_run(runtime, [])
    assert children.started == []
    tick()
    assert len(children.started) == 1


@pytest.mark.parametrize(("left_as", "status", "alerts"), [("running", -9, ["run_died"]), ("failed", 1, [])])
def test_a_run_that_could_not_tell_of_its_own_end_raises_an_alert(runtime, children, left_as, status, alerts):
    tick = scheduler(runtime, children, built=None).tick
    tick()
    record(runtime, "2026-03-10T12:00:01", left_as)
    children.status = status
    tick()
    assert [kind for kind, _ in alerts_raised(runtime)] == alerts
    assert recent_runs(runtime.database)[0].status != "running"


def test_steps_run_in_order_and_an_experiment_is_checked_before_training():
    names = "audit ingest enrich batch export monitor hit-rate experiment train tidy alerts"
    assert [step.name for step in STEPS] == names.split()


def failing(*names):
    def work(name):
        def do(runtime, run):
            if name in names:
                raise PartlyDone("It broke.", {"did": 1}) if name == "ingest" else ReelrankError("It broke.")
            run.note_rows({"ratings": Tally(5, 1, {"bad_time": 2})})
            return {"did": 2}

        return do

    return [step._replace(work=work(step.name)) for step in STEPS]


@pytest.mark.parametrize(
    ("broken", "skipped"), [((), ()), (("ingest", "enrich"), ()), (("batch",), ("export", "train"))]
)
def test_each_step_leaves_its_outcome_and_a_failed_one_an_alert(runtime, broken, skipped):
    with suppress(ReelrankError):
        scheduled_run(runtime, failing(*broken))
    [run] = recent_runs(runtime.database)
    assert (run.kind, run.status) == ("scheduled", "failed" if broken else "ok")
    expected = {step.name: "ok" for step in STEPS} | dict.fromkeys(broken, "failed") | dict.fromkeys(skipped, "skipped")
    assert {step["name"]: step["outcome"] for step in run.details["steps"]} == expected
    assert run.details["steps"][1]["statistics"] == {"did": 1 if "ingest" in broken else 2}
    assert sorted(message for _, message in alerts_raised(runtime)) == [
        f"Step {name} of run 1 failed: It broke." for name in sorted(broken)
    ]


def test_the_scheduled_training_promotes_nothing_while_an_experiment_runs(runtime, monkeypatch):
    monkeypatch.setattr(runtime, "run_command", lambda *words: words)
    assert train(runtime, None) == ("train",)
    invoke(runtime.settings, "experiment", "start", open_registry(runtime).register("als", {}).label)
    assert train(runtime, None) == ("train", "--no-promote")


def test_the_audit_is_weekly_and_a_difference_raises_an_alert(site, monkeypatch):
    runtime, outputs = site.runtime, []

    def audit(*_):
        if (output := outputs.pop()).get("difference_count") != 0:
            raise CommandFailed("It failed.", json.dumps(output) if output else "")
        return output

    def run_on(day, *output):
        outputs.extend(output)
        monkeypatch.setattr("reelrank.ops.schedule.scheduled_run.now_ms", lambda: (20_000 + day) * DAY_MS - day)
        with suppress(ReelrankError):
            scheduled_run(runtime, STEPS[:1])
        [step] = recent_runs(runtime.database, "scheduled")[0].details["steps"]
        return step["outcome"], step.get("statistics")

    monkeypatch.setattr(runtime, "run_command", audit)
    sound, unsound = {"difference_count": 0}, {"difference_count": 2, "generation": "g1", "differences": ["a", "b"]}
    assert run_on(0) == ("ok", None), "nothing is published"
    site.publish([])
    assert [run_on(1, sound), run_on(7)] == [("ok", sound), ("ok", None)]
    assert alerts_raised(runtime) == []
    assert [run_on(8, {}), run_on(9, unsound), run_on(10)] == [("failed", None), ("failed", unsound), ("ok", None)]
    assert ["2 differences in g1" in message for _, message in sorted(alerts_raised(runtime))] == [False, True]


def test_a_stopped_run_is_recorded_as_interrupted(runtime):
    def stop(*_):
        raise SystemExit

    with pytest.raises(SystemExit):
        scheduled_run(runtime, [Step("batch", stop)])
    [run] = recent_runs(runtime.database)
    assert run.status == run.details["steps"][0]["outcome"] == "interrupted"


def test_runs_are_listed_with_their_rows_and_steps(runtime):
    def listed():
        return invoke(runtime.settings, "runs", "list").stdout

    def records(*flags):
        return invoke_json(runtime.settings, "runs", "list", *flags)["runs"]

    assert "No run" in listed()
    with suppress(ReelrankError):
        scheduled_run(runtime, failing("batch"))
    with recorded_run(runtime.database, "ingest", source="a\x1b[2J.csv"):
        pass
    assert "ratings: 8 read, 5 accepted, 1 duplicate, 2 rejected (2 bad_time)" in listed()
    assert "step export: skipped" in listed()
    assert "from a [2J.csv" in listed()
    assert [run["kind"] for run in records("--limit", "1")] == ["ingest"]
    [run] = records("--kind", "scheduled")
    assert (run["status"], run["rows"]["ratings"]["reasons"]) == ("failed", {"bad_time": 2})


def test_a_dying_child_is_restarted_ever_more_slowly_with_one_alert(runtime, children):
    kept = KeptRunning(children, "stream", runtime.alerts)

    def seconds_to_restart():
        children.status, died, starts = 1, children.now, len(children.started)
        kept.tick()
        while len(children.started) == starts:
            children.now += 500
            kept.tick()
        return (children.started[-1] - died) / 1000

    assert [seconds_to_restart() for _ in range(8)] == [1, 2, 4, 8, 16, 32, 60, 60]
    children.now += HEALTHY_MS
    assert seconds_to_restart() == 1
    assert [kind for kind, _ in alerts_raised(runtime)] == ["keeps_dying"]
