"""Keeping a command running, whatever happens to it or to its supervisor's other work."""

import logging
import time
from collections.abc import Callable

from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import now_ms
from reelrank.monitoring.alerts import Alerts
from reelrank.system.supervisor import Supervisor, ending

logger = logging.getLogger(__name__)

_TROUBLE_SECONDS = 5
LONGEST_PAUSE_SECONDS = 60
HEALTHY_MS = 300_000  # a child that lived this long starts with a clean record
DEATHS_BEFORE_ALERT = 3


def surviving(tick: Callable[[], object]) -> Callable[[], None]:
    """A full disk or a busy database must not take the site down. The tick that met it rests, and the others go on."""
    resting_until = 0.0

    def tick_unless_resting() -> None:
        nonlocal resting_until
        try:
            if time.monotonic() >= resting_until:
                tick()
        except (ReelrankError, OSError) as error:
            logger.warning("%s", error)
            resting_until = time.monotonic() + _TROUBLE_SECONDS

    return tick_unless_resting


class KeptRunning:
    """Starts the command, and at each `tick` starts it again if it has ended: after 1 s, then 2 s, 4 s and so on."""

    def __init__(self, children: Supervisor, command: str, alerts: Alerts) -> None:
        self._children = children
        self._command = command
        self._alerts = alerts
        self._deaths = 0
        self._restart_ms: int | None = None
        self._start()

    def tick(self) -> None:
        if self._restart_ms is not None:
            if now_ms() >= self._restart_ms:
                self._start()
        elif (status := self._children.reap(self._command)) is not None:
            self._plan_restart(status)

    def _start(self) -> None:
        self._children.start(self._command)
        self._started_ms, self._restart_ms = now_ms(), None

    def _plan_restart(self, status: int) -> None:
        now = now_ms()
        self._deaths = 1 if now - self._started_ms >= HEALTHY_MS else self._deaths + 1
        pause = min(2 ** (self._deaths - 1), LONGEST_PAUSE_SECONDS)
        self._restart_ms = now + pause * 1000
        logger.warning("`reelrank %s` %s. Starting it again in %d s.", self._command, ending(status), pause)
        if self._deaths == DEATHS_BEFORE_ALERT:
            self._alerts.raise_once(
                f"{self._command} dying at {now}",
                "keeps_dying",
                f"`reelrank {self._command}` has died {self._deaths} times in a row; last it {ending(status)}. "
                "It keeps being restarted, and the output has the cause.",
                command=self._command,
                status=status,
            )
