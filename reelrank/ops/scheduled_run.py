"""One scheduled run: its steps in order, each with its outcome on record."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from reelrank.db.database import Database
from reelrank.domain.errors import ReelrankError
from reelrank.feature import Feature, Step, command_step
from reelrank.monitoring.runs import (
    FAILED,
    INTERRUPTED,
    OK,
    RUNNING,
    SCHEDULED,
    Run,
    close_abandoned,
    failure_reason,
    recorded_run,
)
from reelrank.ops.drop_folder import DropFolder
from reelrank.runtime import Runtime
from reelrank.system.files import Busy

logger = logging.getLogger(__name__)

SKIPPED = "skipped"


class PartlyDone(ReelrankError):
    """A step's failure, with the statistics of what it did do."""

    def __init__(self, message: str, statistics: object) -> None:
        super().__init__(message)
        self.statistics = statistics


def scheduled_steps(features: Sequence[Feature]) -> list[Step]:
    """A feature's steps precede those of the features that it builds on: an experiment ends before training."""
    return [
        Step("ingest", take_dropped_files),
        command_step("enrich"),
        command_step("batch"),
        *(step for feature in reversed(features) for step in feature.steps),
        command_step("tidy"),
        Step("alerts", lambda runtime, _: runtime.alerts.send_unsent()),
    ]


def scheduled_run(runtime: Runtime, steps: Sequence[Step]) -> None:
    database, alerts = runtime.database, runtime.alerts
    with _alone(database), recorded_run(database, SCHEDULED, steps=[]) as run:
        outcomes: dict[str, str] = {}
        for step in steps:
            record: dict[str, Any] = {"name": step.name, "outcome": SKIPPED}
            run.details["steps"].append(record)
            if all(outcomes[needed] == OK for needed in step.needs):
                _attempt(step, runtime, run, record)
            else:
                logger.warning("Run %d: skipping %s, which needs %s", run.id, step.name, " and ".join(step.needs))
            outcomes[step.name] = record["outcome"]
            if record["outcome"] == FAILED:
                message = f"Step {step.name} of run {run.id} failed: {record['error']}"
                alerts.raise_once(f"run {run.id}:{step.name}", "step_failed", message, run=run.id, step=step.name)
        if failed := {step["name"]: step["error"] for step in run.details["steps"] if step["outcome"] == FAILED}:
            reason = next(iter(failed.values())).splitlines()[0]
            raise ReelrankError(f"Run {run.id} failed at {', '.join(failed)}. {reason} See `reelrank runs list`.")
    logger.info("Run %d is done", run.id)


def is_under_way(database: Database) -> bool:
    """If none is, any that was killed is marked as interrupted."""
    try:
        with _alone(database):
            return False
    except Busy:
        return True


@contextmanager
def _alone(database: Database) -> Iterator[None]:
    with database.lock("run", refusal="A run is under way, and runs never overlap."):
        close_abandoned(database, SCHEDULED)
        yield


def _attempt(step: Step, runtime: Runtime, run: Run, record: dict[str, Any]) -> None:
    logger.info("Run %d: %s", run.id, step.name)
    record["outcome"] = RUNNING
    run.note()
    started = time.monotonic()
    try:
        record |= {"statistics": step.work(runtime, run), "outcome": OK}
    except PartlyDone as error:
        record |= {"statistics": error.statistics, "outcome": FAILED, "error": str(error)}
    except Exception as error:
        if not isinstance(error, ReelrankError | OSError):
            logger.exception("A bug in step %s", step.name)
        record |= {"outcome": FAILED, "error": failure_reason(error)}
    except BaseException:
        record["outcome"] = INTERRUPTED
        raise
    finally:
        record["seconds"] = round(time.monotonic() - started, 3)


def take_dropped_files(runtime: Runtime, run: Run) -> object:
    report = DropFolder(runtime).take()
    run.note_rows(report.tallies)
    statistics = {name: value for name, value in vars(report).items() if name != "tallies"}
    if report.left:
        name, fault = next(iter(report.left.items()))
        more = f" and {len(report.left) - 1:,} more" if len(report.left) > 1 else ""
        raise PartlyDone(f"{name}{more} will be tried again by the next run: {fault}", statistics)
    return statistics
