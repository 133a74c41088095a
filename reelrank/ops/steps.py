"""What a scheduled run does, in order."""

import json
from collections.abc import Callable

from reelrank.db.database import Database
from reelrank.domain.settings import Settings
from reelrank.monitoring.alerts import Alerts
from reelrank.monitoring.runs import Run
from reelrank.ops.drop_folder import DropFolder
from reelrank.ops.scheduled_run import PartlyDone, Step
from reelrank.ops.supervisor import Supervisor


def take_dropped_files(settings: Settings, run: Run) -> object:
    report = DropFolder(settings).take()
    run.note_rows(report.tallies)
    statistics = {name: value for name, value in vars(report).items() if name != "tallies"}
    if report.left:
        name, fault = next(iter(report.left.items()))
        more = f" and {len(report.left) - 1:,} more" if len(report.left) > 1 else ""
        raise PartlyDone(f"{name}{more} will be tried again by the next run: {fault}", statistics)
    return statistics


def command(name: str) -> Callable[[Settings, Run], object]:
    """A command in a process of its own, so that no JVM outlives it. What it prints is the step's statistics."""

    def work(settings: Settings, _: Run) -> object:
        with Supervisor(settings) as children:
            return json.loads(children.run(name, "--json"))

    return work


def send_unsent_alerts(settings: Settings, _: Run) -> None:
    Alerts(settings, Database(settings)).send_unsent()


STEPS = (
    Step("ingest", take_dropped_files),
    Step("enrich", command("enrich")),
    Step("batch", command("batch")),
    Step("export", command("export"), needs=("batch",)),
    Step("tidy", command("tidy")),
    Step("alerts", send_unsent_alerts),
)
