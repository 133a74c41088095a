"""When runs are due: the times of a cron expression, and starting a run at each."""

import logging
from collections.abc import Callable
from datetime import datetime, tzinfo

from cronsim import CronSim, CronSimError
from dateutil.tz import tzlocal

from reelrank.db.database import Database
from reelrank.db.documents import Document
from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import now_ms
from reelrank.monitoring.alerts import Alerts
from reelrank.monitoring.runs import FAILED, INTERRUPTED, SCHEDULED, RunRecord, recent_runs
from reelrank.ops.schedule.scheduled_run import is_under_way
from reelrank.system.supervisor import Supervisor, ending

logger = logging.getLogger(__name__)

_FIELDS = ("minute", "hour", "day of month", "month", "day of week")


class Cron:
    """Read as Debian's cron reads it, by default in the machine's time zone."""

    def __init__(self, expression: str, zone: tzinfo | None = None) -> None:
        self._expression = expression
        self._zone = zone or tzlocal()
        if len(expression.split()) != len(_FIELDS):
            raise self._refusal("Wrong number of fields")
        self.next_after(now_ms())

    def next_after(self, time_ms: int) -> int:
        try:
            for moment in CronSim(self._expression, datetime.fromtimestamp(time_ms // 1000, self._zone)):
                # In the hour that is repeated when clocks go back, the first match can lie in the past.
                if (next_ms := int(moment.timestamp()) * 1000) > time_ms:
                    return next_ms
        except CronSimError as error:
            raise self._refusal(str(error)) from None
        raise self._refusal("That time never comes")

    def _refusal(self, problem: str) -> ReelrankError:
        return ReelrankError(
            f"Bad setting schedule {self._expression!r}: {problem.lower()}. "
            f"Give {', '.join(_FIELDS)}, such as '0 22 * * *' for 22:00 daily."
        )


def local_time(time_ms: int) -> str:
    return f"{datetime.fromtimestamp(time_ms // 1000, tzlocal()):%Y-%m-%d %H:%M:%S %Z}"


class Scheduler:
    """A run is a child process, so its memory goes with it. Times that pass during a run make one run after it.

    Of several on one database, the first to claim a time starts its run.
    """

    def __init__(
        self, database: Database, alerts: Alerts, children: Supervisor, cron: Cron, built_ms: Callable[[], int | None]
    ) -> None:
        """`built_ms` tells when the live generation was built. None asks for a run at once."""
        self._database = database
        self._alerts = alerts
        self._children = children
        self._cron = cron
        self._built_ms = built_ms
        self._claimed_ms = Document[int](database, "schedule", int, 0)  # the times up to this one have had their run
        self._due_ms: int | None = None
        self._launched_ms: int | None = None

    def tick(self) -> None:
        if self._launched_ms is not None:
            if (status := self._children.reap("runs")) is not None:
                self._after_run(self._launched_ms, status)
            return
        now = now_ms()
        if (self._due_ms is not None and now < self._due_ms) or is_under_way(self._database):
            return
        is_starting = self._due_ms is None
        if self._due_ms is None:
            self._due_ms = self._first_due(now)
            self._tell_next()
        if now >= self._due_ms:
            claimed_ms, version = self._claimed_ms.read_versioned()
            # At the start, the record of runs has shown that one is needed, whoever claimed it before.
            is_open = is_starting or not self._due_ms <= claimed_ms < self._cron.next_after(now)
            if is_open and self._claimed_ms.replace(version, now):
                self._children.start("runs", "start")
                self._launched_ms = now
            self._due_ms = self._cron.next_after(now)

    def _first_due(self, now: int) -> int:
        if (built_ms := self._built_ms()) is None:
            return now
        last = self._last_run()
        if last and last.status == INTERRUPTED:
            logger.info("Making up for run %d, which was interrupted", last.id)
            return now
        due_ms = self._cron.next_after(min(now, last.started_ms if last else built_ms))
        if due_ms <= now:
            logger.info("Making up for the run that was due at %s", local_time(due_ms))
        return due_ms

    def _after_run(self, launched_ms: int, status: int) -> None:
        self._launched_ms = None
        self._tell_next()
        if not status or is_under_way(self._database):  # another may have come first
            return
        last = self._last_run()
        if not (last and last.started_ms >= launched_ms and last.status == FAILED):  # that one has told of itself
            self._alerts.raise_once(
                f"run launched at {launched_ms}",
                "run_died",
                f"The scheduled run of {local_time(launched_ms)} {ending(status)} before it was done. "
                "The next run takes up its work; `reelrank runs start` does so now.",
                status=status,
            )

    def _last_run(self) -> RunRecord | None:
        return next(iter(recent_runs(self._database, SCHEDULED, 1)), None)

    def _tell_next(self) -> None:
        if self._due_ms and self._due_ms > now_ms():
            logger.info("The next run is at %s", local_time(self._due_ms))
