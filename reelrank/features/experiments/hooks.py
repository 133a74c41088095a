"""What `FEATURE` has the rest of reelrank call."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from prometheus_client.core import GaugeMetricFamily, Metric

from reelrank.domain.times import days_ago_ms
from reelrank.feature import DashboardData, Tick
from reelrank.features.experiments import HIT_RATES_FOLDER, SIMULATION_FILE
from reelrank.features.experiments.decide.evaluator import ExperimentMonitor
from reelrank.features.experiments.decide.report import neglect, report
from reelrank.features.experiments.measure.hit_rates import stored_hit_rates
from reelrank.features.experiments.parts import open_evaluator, open_experiments
from reelrank.features.experiments.plan.assignment import Assignments
from reelrank.features.experiments.settings import ExperimentSettings
from reelrank.monitoring.heartbeat import Heartbeat
from reelrank.monitoring.problems import Problem
from reelrank.runtime import Runtime
from reelrank.system.supervisor import Supervisor

_CHARTED_DAYS = 60
_SHOWN_EXPERIMENTS = 6


def dashboard(runtime: Runtime) -> DashboardData:
    delta = runtime.settings.section(ExperimentSettings).hit_rate_delta

    def read() -> dict[str, Any]:
        first_day = datetime.now(UTC).date() - timedelta(days=_CHARTED_DAYS)
        is_supervised = Heartbeat(runtime.database).is_alive()
        recent = open_experiments(runtime).recent(_SHOWN_EXPERIMENTS)
        return {
            "hit_rates": [rate.report() for rate in stored_hit_rates(runtime.database, delta, first_day)],
            "experiments": [report(one, is_supervised=is_supervised) for one in recent],
        }

    simulated = (runtime.home.root / SIMULATION_FILE).exists()
    return DashboardData({"simulated": simulated, "hit_rate_delta": delta, "hit_rates": [], "experiments": []}, read)


def problems(runtime: Runtime) -> Iterator[Problem]:
    for newest in open_experiments(runtime).recent(1):
        if problem := neglect(newest, is_supervised=Heartbeat(runtime.database).is_alive()):
            yield problem


def metrics(runtime: Runtime) -> Iterator[Metric]:
    shares = GaugeMetricFamily("reelrank_experiment_share", "An arm's share of users just now.", labels=["model"])
    if running := open_experiments(runtime).running():
        for model, share in running.shares.items():
            shares.add_metric([model], share)
    yield shares


def traffic_split(runtime: Runtime) -> Assignments:
    return Assignments(open_experiments(runtime))


def monitor(runtime: Runtime, children: Supervisor) -> Tick:
    return ExperimentMonitor(open_evaluator(runtime), children).tick


def tidy(runtime: Runtime) -> dict[str, int]:
    before_ms = days_ago_ms(runtime.settings.keep_runs_days)
    files = runtime.master.shared_folder(HIT_RATES_FOLDER)
    for name in (old := [name for name, written_ms in files.entries().items() if written_ms < before_ms]):
        files.delete(name)
    return {"hit_rate_files": len(old)}


def backup(runtime: Runtime) -> list[Path]:
    return [runtime.home.root / HIT_RATES_FOLDER, runtime.home.root / SIMULATION_FILE]
