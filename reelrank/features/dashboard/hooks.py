"""What `FEATURE` has the rest of reelrank call."""

import logging
import time

from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import now_ms
from reelrank.features.dashboard.history import SAMPLE_MS, History, sample_of
from reelrank.features.dashboard.request_counts import RequestTotals
from reelrank.monitoring.problem_alerts import ProblemAlerts
from reelrank.runtime import Runtime

logger = logging.getLogger(__name__)


def keep_watch(runtime: Runtime) -> None:
    """One worker does it. The others wait for its lock, and one of them takes over when it ends."""
    home, settings = runtime.home, runtime.settings
    history, alerts = History(home), ProblemAlerts(runtime.database, runtime.alerts, settings.alert_muted)
    with home.lock("history"):
        while True:
            try:
                alerts.look(health := runtime.health.full())
                home.reserve.keep(settings.reserve_mb)
                history.add(sample_of(health.stream, RequestTotals(home)))
            except Exception as error:  # whatever it was, the next look may work
                is_bug = not isinstance(error, ReelrankError | OSError)
                logger.warning("The dashboard's history is not being kept. %s", error, exc_info=is_bug)
            time.sleep((SAMPLE_MS - now_ms() % SAMPLE_MS) / 1000)
