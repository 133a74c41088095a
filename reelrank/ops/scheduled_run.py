"""One scheduled run: its steps in order, each with its outcome on record."""

import json
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from reelrank.db.database import Database
from reelrank.domain.errors import ReelrankError
from reelrank.features.experiments.records import Experiments
from reelrank.monitoring.alerts import Alerts
from reelrank.monitoring.runs import FAILED, INTERRUPTED, OK, RUNNING, Run, close_abandoned, recorded_run
from reelrank.ops.drop_folder import DropFolder
from reelrank.settings import Settings
from reelrank.system.files import Busy
from reelrank.system.home import Home
from reelrank.system.supervisor import Supervisor

logger = logging.getLogger(__name__)


SCHEDULED = "scheduled"
SKIPPED = "skipped"


class Step(NamedTuple):
    name: str
    work: Callable[[Settings, Run], object]  # returns its statistics, as JSON
    needs: tuple[str, ...] = ()  # it is skipped unless these earlier steps went well


class PartlyDone(ReelrankError):
    """A step's failure, with the statistics of what it did do."""

    def __init__(self, message: str, statistics: object) -> None:
        super().__init__(message)
        self.statistics = statistics


def scheduled_run(settings: Settings, steps: Sequence[Step]) -> None:
    database = Database(settings)
    alerts = Alerts(settings, database)
    with _alone(Home(settings.home), database), recorded_run(database, SCHEDULED, steps=[]) as run:
        outcomes: dict[str, str] = {}
        for step in steps:
            record: dict[str, Any] = {"name": step.name, "outcome": SKIPPED}
            run.details["steps"].append(record)
            if all(outcomes[needed] == OK for needed in step.needs):
                _attempt(step, settings, run, record)
            else:
                logger.warning("Run %d: skipping %s, which needs %s", run.id, step.name, " and ".join(step.needs))
            outcomes[step.name] = record["outcome"]
            if record["outcome"] == FAILED:
                message = f"Step {step.name} of run {run.id} failed: {record['error']}"
                alerts.raise_once(f"run {run.id}:{step.name}", "step_failed", message, run=run.id, step=step.name)
        if failed := [name for name, outcome in outcomes.items() if outcome == FAILED]:
            raise ReelrankError(f"Run {run.id} failed at {', '.join(failed)}. See `reelrank runs list`.")
    logger.info("Run %d is done", run.id)


def is_under_way(home: Home, database: Database) -> bool:
    """If none is, any that was killed is marked as interrupted."""
    try:
        with _alone(home, database):
            return False
    except Busy:
        return True


@contextmanager
def _alone(home: Home, database: Database) -> Iterator[None]:
    with home.lock("run", refusal="A run is under way in this home, and runs never overlap."):
        close_abandoned(database, SCHEDULED)
        yield


def _attempt(step: Step, settings: Settings, run: Run, record: dict[str, Any]) -> None:
    logger.info("Run %d: %s", run.id, step.name)
    record["outcome"] = RUNNING
    run.note()
    started = time.monotonic()
    try:
        record |= {"statistics": step.work(settings, run), "outcome": OK}
    except PartlyDone as error:
        record |= {"statistics": error.statistics, "outcome": FAILED, "error": str(error)}
    except (ReelrankError, OSError) as error:
        record |= {"outcome": FAILED, "error": str(error)}
    except Exception as error:
        logger.exception("A bug in step %s", step.name)
        record |= {"outcome": FAILED, "error": repr(error)}
    except BaseException:
        record["outcome"] = INTERRUPTED
        raise
    finally:
        record["seconds"] = round(time.monotonic() - started, 3)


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
