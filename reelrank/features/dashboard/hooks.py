"""What `FEATURE` has the rest of reelrank call."""

from reelrank.feature import Tick
from reelrank.features.dashboard.request_counts import RequestTotals
from reelrank.features.dashboard.samples import History, sample_of
from reelrank.monitoring.problem_alerts import ProblemAlerts
from reelrank.runtime import Runtime


def watch(runtime: Runtime) -> Tick:
    home, settings = runtime.home, runtime.settings
    history, alerts = History(home), ProblemAlerts(runtime.database, runtime.alerts, settings.alert_muted)

    def look() -> None:
        alerts.look(health := runtime.health.full())
        home.reserve.keep(settings.reserve_mb)
        history.add(sample_of(health.stream, RequestTotals(home)))

    return look
