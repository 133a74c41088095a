"""What a scheduled run does, in order."""

import json
from collections import Counter
from collections.abc import Callable
from typing import Any

from reelrank.db.database import Database
from reelrank.domain.settings import Settings
from reelrank.features.experiments.records import Experiments
from reelrank.monitoring.alerts import Alerts
from reelrank.monitoring.runs import Run
from reelrank.ops.drop_folder import DropFolder
from reelrank.ops.scheduled_run import PartlyDone, Step
from reelrank.system.supervisor import Supervisor


def take_dropped_files(settings: Settings, run: Run) -> object:
    report = DropFolder(settings).take()
    run.note_rows(report.tallies)
    statistics = {name: value for name, value in vars(report).items() if name != "tallies"}
    if report.left:
        name, fault = next(iter(report.left.items()))
        more = f" and {len(report.left) - 1:,} more" if len(report.left) > 1 else ""
        raise PartlyDone(f"{name}{more} will be tried again by the next run: {fault}", statistics)
    return statistics


def command(*words: str) -> Callable[[Settings, Run], object]:
    """What it prints is the step's statistics."""
    return lambda settings, _: _output(settings, *words)


def train(settings: Settings, _: Run) -> object:
    """A new live model would end a running canary, so the new version then waits in the registry."""
    return _output(settings, "train", *(["--no-promote"] if Experiments(settings).running() else []))


def monitor(settings: Settings, _: Run) -> object:
    """Only counts: the accounts belong in the alerts, where erasure looks for them."""
    return Counter(alert["kind"] for alert in _output(settings, "monitor")["alerts"])


def send_unsent_alerts(settings: Settings, _: Run) -> None:
    Alerts(settings, Database(settings)).send_unsent()


def _output(settings: Settings, *words: str) -> Any:
    """Of a command in a process of its own, so that no JVM outlives it."""
    with Supervisor(settings) as children:
        return json.loads(children.run(*words, "--json"))


STEPS = (
    Step("ingest", take_dropped_files),
    Step("enrich", command("enrich")),
    Step("batch", command("batch")),
    Step("export", command("export"), needs=("batch",)),
    Step("monitor", monitor),
    Step("hit-rate", command("hit-rate")),
    Step("experiment", command("experiment", "check")),
    Step("train", train, needs=("batch",)),
    Step("tidy", command("tidy")),
    Step("alerts", send_unsent_alerts),
)
