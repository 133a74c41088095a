"""One scheduled run: its steps in order, each with its outcome on record."""

import json
import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from reelrank.db.database import Database
from reelrank.db.documents import Document
from reelrank.domain.errors import ReelrankError, is_bug
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.domain.wording import counted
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
from reelrank.runtime import Runtime
from reelrank.serving.schema.generation_pointer import Generations
from reelrank.system.files import is_busy
from reelrank.system.supervisor import CommandFailed
from reelrank.warehouse.master.manifest import UndoneLoad

logger = logging.getLogger(__name__)

SKIPPED = "skipped"
_EARLY_MS = 2 * 3_600_000  # the run of a week later may start a little sooner, or after a change of the clocks


class PartlyDone(ReelrankError):
    """A step's failure, with the statistics of what it did do."""

    def __init__(self, message: str, statistics: object) -> None:
        super().__init__(message)
        self.statistics = statistics


def scheduled_steps(features: Sequence[Feature]) -> list[Step]:
    """A feature's steps precede those of the features that it builds on: an experiment ends before training."""
    return [
        Step("audit", audit_if_due),  # before the batch, which would wipe out whatever the stream got wrong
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
    return is_busy(_alone(database))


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
        if is_bug(error):
            logger.exception("A bug in step %s", step.name)
        record |= {"outcome": FAILED, "error": failure_reason(error)}
    except BaseException:
        record["outcome"] = INTERRUPTED
        raise
    finally:
        record["seconds"] = round(time.monotonic() - started, 3)


def audit_if_due(runtime: Runtime, _: Run) -> object:
    """One that cannot be made, or fails before it has a verdict, is due again at the next run."""
    days, started_ms = runtime.settings.audit_every_days, now_ms()
    audited_ms = Document[int](runtime.database, "audited", int, 0)
    if not days or started_ms < audited_ms.read() + days * DAY_MS - _EARLY_MS or not _can_be_audited(runtime):
        return None
    try:
        report = runtime.run_command("audit")
    except CommandFailed as failure:
        if not failure.output:
            raise
        report = json.loads(failure.output)
    audited_ms.update(lambda _: started_ms)
    if count := report["difference_count"]:
        raise PartlyDone(
            f"The store disagrees with master data and the log: {counted(count, 'difference')} "
            f"in {report['generation']}. This run's batch replaces it, "
            "and `reelrank runs list --json` keeps the first of them.",
            report,
        )
    return report


def _can_be_audited(runtime: Runtime) -> bool:
    if (live := Generations(runtime.store).readable()) is None:
        return False
    unpublished = runtime.master.manifest().unpublished(live.last_load, live.built_ms)
    return not any(isinstance(load, UndoneLoad) for load in unpublished)


def take_dropped_files(runtime: Runtime, run: Run) -> object:
    from reelrank.ops.schedule.drop_folder import DropFolder  # `runs list` need not wait for the readers of files

    report = DropFolder(runtime).take()
    run.note_rows(report.tallies)
    statistics = {name: value for name, value in vars(report).items() if name != "tallies"}
    if report.left:
        name, fault = next(iter(report.left.items()))
        more = f" and {len(report.left) - 1:,} more" if len(report.left) > 1 else ""
        raise PartlyDone(f"{name}{more} will be tried again by the next run: {fault}", statistics)
    return statistics
