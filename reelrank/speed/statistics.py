"""The stream's counts of the events that it has read, and its alerts when they are poor."""

import logging
import threading
import time
from contextlib import AbstractContextManager, suppress

from reelrank.db.database import Database
from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.domain.tally import Tally
from reelrank.domain.times import now_ms
from reelrank.domain.wording import counted
from reelrank.monitoring.alerts import Alerts
from reelrank.monitoring.runs import Run, close_abandoned, start_run

logger = logging.getLogger(__name__)

SAVE_SECONDS = 5
WINDOW_EVENTS = 20  # the fewest that are judged together: one double click in three votes is no cause for alarm

_HOUR_MS = 3_600_000


class StreamStatistics(AbstractContextManager["StreamStatistics"]):
    """Micro-batches only add to it. Saving and alerting happen in another thread, so they delay no vote."""

    def __init__(self, database: Database, alerts: Alerts) -> None:
        self._database = database
        self._alerts = alerts
        self._lock = threading.Lock()
        self._total = self._saved = self._judged = Tally()
        self._due = 0.0
        self._run: Run | None = None
        self._is_new_spell = False
        self._before_spell = Tally()

    def begin_spell(self) -> None:
        """This stream now does the work. Its run is recorded with the next save, which ends any other's."""
        self._is_new_spell, self._due = True, 0.0

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self._save(fewest_judged=1)
        if self._run:
            self._run.finish(error)

    def add(self, tally: Tally) -> None:
        if tally.rejected:
            logger.warning(
                "Quarantined %s. See `reelrank quarantine list`.", counted(tally.rejected, "malformed event")
            )
        with self._lock:
            self._total += tally

    def save_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + SAVE_SECONDS
            self._save(fewest_judged=WINDOW_EVENTS)

    def report_stall(self, behind: int, seconds: float) -> ReelrankError:
        """Alerts, and gives the error to exit with. Only a new driver gets executors from a restarted master."""
        events = counted(behind, "event")
        message = f"The stream gave up: {events} waited {seconds:.0f} s. Check Spark's master and workers."
        with suppress(Unavailable):
            self._alerts.raise_once(f"stream stalled {now_ms() // _HOUR_MS}", "stream_stalled", message, lag=behind)
        return ReelrankError(message)

    def _save(self, fewest_judged: int) -> None:
        if self._is_new_spell:
            close_abandoned(self._database, "stream")
            self._run, self._is_new_spell, self._before_spell = start_run(self._database, "stream"), False, self._saved
        total = self._total
        if self._run and total != self._saved:
            self._run.note_rows({"events": total - self._before_spell})
            self._saved = total
        if (window := total - self._judged).read >= fewest_judged:
            # A lasting fault raises one alert an hour, not one a window.
            self._alerts.check_quality(f"stream {now_ms() // _HOUR_MS}", "The stream", {"events": window})
            self._judged = total
