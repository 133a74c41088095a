"""The demo's simulation: visitors, a canary that is broken on purpose, and then an A/B test."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import now_ms
from reelrank.features.experiments.evaluator import Evaluator, ExperimentMonitor
from reelrank.features.experiments.simulated_visitors import SIMULATED_PREFIX, Visitors, mark_simulated
from reelrank.features.experiments.starting import live_label, start_canary, start_test
from reelrank.features.experiments.state import Experiment
from reelrank.features.recommend.registry import OUTSIDE, POPULARITY, Registry
from reelrank.ops.site_address import site_address
from reelrank.settings import Settings
from reelrank.system.home import Home
from reelrank.system.supervisor import Supervisor

logger = logging.getLogger(__name__)

VISITS_A_SECOND = 8  # it swings around this

_MINUTE_MS = 60_000
_WINDOW_MS = 20_000
_LONGEST_TEST_MS = 10 * _MINUTE_MS
_HIT_RATE_PAUSE_MS = 10 * _MINUTE_MS


@contextmanager
def simulation(settings: Settings) -> Iterator[Callable[[], None]]:
    """Visitors come until the block ends. Call what it yields every second or so, to run the experiments."""
    mark_simulated(Home(settings.home))
    logger.info("Simulated visitors are coming. See %s/dashboard", site_address(settings))
    done = threading.Event()
    threading.Thread(target=_keep_visiting, args=[settings, done], name="visitors", daemon=True).start()
    with Supervisor(settings) as children, closing(_Scenario(settings, children)) as scenario:
        try:
            yield scenario.tick
        finally:
            done.set()


def _keep_visiting(settings: Settings, done: threading.Event) -> None:
    with closing(Visitors(settings)) as visitors:
        while not done.wait(1 / (VISITS_A_SECOND * (1 + 0.4 * math.sin(time.monotonic() / 25)))):
            try:
                visitors.visit()
            except (ReelrankError, OSError) as error:
                if not done.wait(5):
                    logger.warning("A simulated visit failed: %s", error)


class _Scenario:
    """It leaves alone any experiment that somebody else has started."""

    def __init__(self, settings: Settings, children: Supervisor) -> None:
        self._settings = settings
        self._children = children
        self._registry = Registry(settings)
        self._evaluator = Evaluator(settings)
        self._watch = ExperimentMonitor(settings, children)
        self._to_come = [self._start_broken_canary, self._start_test]
        self._hit_rate_due_ms: int | None = now_ms() + _MINUTE_MS // 2  # None while it is being worked out

    def tick(self) -> None:
        try:
            self._watch.tick()
            self._run_experiments()
            self._run_hit_rate()
        except ReelrankError as error:
            logger.warning("%s", error)

    def close(self) -> None:
        with suppress(ReelrankError):
            if (running := self._evaluator.experiments.running()) and running.name.startswith(SIMULATED_PREFIX):
                self._evaluator.stop(running.name)

    def _run_experiments(self) -> None:
        if running := self._evaluator.experiments.running():
            if _has_shown_enough(running):
                self.close()
        elif self._to_come:
            self._to_come.pop(0)(f"{SIMULATED_PREFIX}{now_ms() // 1000:x}")

    def _run_hit_rate(self) -> None:
        if self._hit_rate_due_ms is None:
            if self._children.reap("hit-rate") is not None:
                self._hit_rate_due_ms = now_ms() + _HIT_RATE_PAUSE_MS
        elif now_ms() >= self._hit_rate_due_ms:
            self._children.start("hit-rate")
            self._hit_rate_due_ms = None

    def _start_broken_canary(self, name: str) -> None:
        """An outside model at a path of this site where nothing is."""
        url = f"{site_address(self._settings)}/api/simulated-outage/{{user_id}}"
        label = self._registry.register(OUTSIDE, {"url": url}).label
        times = {"window_ms": _WINDOW_MS, "step_ms": _MINUTE_MS, "limit_ms": _LONGEST_TEST_MS}
        start_canary(self._settings, f"{name}-outage", label, [25, 50], **times)

    def _start_test(self, name: str) -> None:
        if (live := live_label(self._registry)) != POPULARITY.label:
            start_test(self._settings, f"{name}-test", [POPULARITY.label, live], None, _WINDOW_MS)


def _has_shown_enough(experiment: Experiment) -> bool:
    is_decided = experiment.analysis and experiment.analysis.comparisons[0].verdict in ("better", "worse")
    return bool(is_decided) or now_ms() > experiment.started_ms + _LONGEST_TEST_MS
