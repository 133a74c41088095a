"""Watching the running experiment between scheduled runs."""

from collections.abc import Callable

from reelrank.domain.settings import Settings
from reelrank.domain.times import now_ms
from reelrank.experiments.referee import Referee
from reelrank.system.supervisor import Supervisor

GUARD_MS = 5000
ANALYSES_PER_WINDOW = 4
SHORTEST_PAUSE_MS = 60_000  # between analyses


class ExperimentWatch:
    """The quick guards are checked in this process. The analysis needs Spark, so it is a child's work."""

    def __init__(self, settings: Settings, children: Supervisor, clock: Callable[[], int] = now_ms) -> None:
        self._referee = Referee(settings, clock)
        self._children = children
        self._clock = clock
        self._due_ms = 0
        self._analysed_ms = 0  # when a child last ended, well or not
        self._is_analysing = False

    def tick(self) -> None:
        now = self._clock()
        if self._is_analysing and self._children.reap("experiment") is not None:
            self._is_analysing, self._analysed_ms = False, now
        if now < self._due_ms:
            return
        self._due_ms = now + GUARD_MS
        if not (running := self._referee.experiments.running()):
            return
        experiment = self._referee.check(running.name)
        last_ms = max(self._analysed_ms, experiment.analysis.time_ms if experiment.analysis else experiment.started_ms)
        pause_ms = max(SHORTEST_PAUSE_MS, experiment.window_ms // ANALYSES_PER_WINDOW)
        if experiment.status == "running" and not self._is_analysing and now >= last_ms + pause_ms:
            self._children.start("experiment", "check")
            self._is_analysing = True
