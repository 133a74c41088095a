"""Raises an alert for a problem that lasts, and closes it when the problem ends."""

import socket
from collections.abc import Callable, Collection
from contextlib import suppress

from reelrank.db.database import Database
from reelrank.domain.errors import Unavailable
from reelrank.domain.times import now_ms
from reelrank.monitoring.alerts import Alerts, close_alerts, open_alerts
from reelrank.monitoring.channels import Alert
from reelrank.monitoring.health import Health
from reelrank.monitoring.problems import Problem

_WHOLE_SITE = "site"


class ProblemAlerts:
    """Each web host has one. Of several that see the same problem, the first raises its alert."""

    def __init__(
        self, database: Database, alerts: Alerts, muted: Collection[str], clock: Callable[[], int] = now_ms
    ) -> None:
        self._database, self._alerts, self._muted, self._clock = database, alerts, muted, clock
        self._host = socket.gethostname()
        self._seen_since_ms: dict[str, int] = {}
        self._told: set[str] = set()

    def look(self, health: Health) -> None:
        now, kinds = self._clock(), {problem.kind for problem in health.problems}
        self._seen_since_ms = {kind: self._seen_since_ms.get(kind, now) for kind in kinds}
        self._told &= kinds
        for problem in health.problems:
            patience, lasted_ms = problem.alert_after_seconds, now - self._seen_since_ms[problem.kind]
            if (
                patience is not None
                and lasted_ms >= 1000 * patience
                and problem.kind not in {*self._told, *self._muted}
            ):
                self._raise(problem, now)
                self._told.add(problem.kind)
        if not health.down:  # a part that is down hides the problems behind it
            with suppress(Unavailable):
                if ended := [key for key, kind in self._open().items() if kind not in kinds]:
                    close_alerts(self._database, ended)

    def _raise(self, problem: Problem, now: int) -> None:
        where = self._host if problem.is_local else _WHOLE_SITE
        key, message = f"{problem.kind}-{now}", f"{problem.message} {problem.remedy}"
        try:
            with self._database.lock("problems"):
                if problem.kind not in self._open().values():
                    self._alerts.raise_once(key, problem.kind, message, problem_of=where)
        except (Unavailable, OSError):
            self._alerts.send_unstored(Alert(key, problem.kind, message, {"problem_of": where}, now))

    def _open(self) -> dict[str, str]:
        """The kind of each open alert whose problem this host can see, by its key."""
        places = open_alerts(self._database, "problem_of")
        return {key: kind for key, kind, place in places if place in (self._host, _WHOLE_SITE)}
