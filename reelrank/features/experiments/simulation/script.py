"""The demo's simulation: visitors, a canary that is broken on purpose, and then an A/B test."""

import logging
import math
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import now_ms
from reelrank.feature import Tick
from reelrank.features.experiments.decide.conclusion import conclude
from reelrank.features.experiments.decide.evaluator import WINNER_FOUND, Evaluator, ExperimentMonitor
from reelrank.features.experiments.parts import open_evaluator, open_launcher
from reelrank.features.experiments.plan.starting import Launcher
from reelrank.features.experiments.simulation.visitors import SIMULATED_PREFIX, Visitors, mark_simulated
from reelrank.features.recommend.parts import open_registry
from reelrank.features.recommend.versions.registry import OUTSIDE, POPULARITY, Registry
from reelrank.runtime import Runtime
from reelrank.system.supervisor import Supervisor
from reelrank.webapp.server import site_address

logger = logging.getLogger(__name__)

VISITS_A_SECOND = 8  # it swings around this

_LEAVING_SECONDS = 2
_MINUTE_MS = 60_000
_WINDOW_MS = 20_000
_LONGEST_TEST_MS = 10 * _MINUTE_MS
_HIT_RATE_PAUSE_MS = 10 * _MINUTE_MS


@contextmanager
def simulation(runtime: Runtime, _: Supervisor, has_visitors: bool) -> Iterator[Tick | None]:
    """Visitors come until the block ends. What it yields runs the experiments."""
    if not has_visitors:
        yield None
        return
    mark_simulated(runtime.home)
    logger.info("Simulated visitors are coming. See %s/dashboard", address := site_address(runtime.settings))
    parts = open_launcher(runtime), open_registry(runtime), open_evaluator(runtime)
    done, visitors = threading.Event(), Visitors(runtime.settings, runtime.log, runtime.database)
    (visiting := threading.Thread(target=_keep_visiting, args=[visitors, done], name="visitors", daemon=True)).start()
    # Children of its own, since one that fails must not end the demo.
    with runtime.supervisor() as children, closing(_Scenario(address, *parts, children)) as scenario:
        try:
            yield scenario.tick
        finally:
            done.set()
            visiting.join(_LEAVING_SECONDS)  # they give their key back


def _keep_visiting(visitors: Visitors, done: threading.Event) -> None:
    with closing(visitors):
        while not done.wait(1 / (VISITS_A_SECOND * (1 + 0.4 * math.sin(time.monotonic() / 25)))):
            try:
                visitors.visit()
            except (ReelrankError, OSError) as error:
                if not done.wait(5):
                    logger.warning("A simulated visit failed: %s", error)


class _Scenario:
    """It leaves alone any experiment that somebody else has started."""

    def __init__(
        self, address: str, launcher: Launcher, registry: Registry, evaluator: Evaluator, children: Supervisor
    ) -> None:
        self._address, self._children = address, children
        self._launcher, self._registry, self._evaluator = launcher, registry, evaluator
        self._monitor = ExperimentMonitor(evaluator, children)
        self._to_come = [self._start_broken_canary, self._start_test]
        self._hit_rate_due_ms: int | None = now_ms() + _MINUTE_MS // 2  # None while it is being worked out

    def tick(self) -> None:
        try:
            self._monitor.tick()
            self._run_experiments()
            self._run_hit_rate()
        except ReelrankError as error:
            logger.warning("%s", error)

    def close(self) -> None:
        self._stop("the demo ended")

    def _stop(self, reason: str) -> None:
        with suppress(ReelrankError):
            if (running := self._evaluator.experiments.running()) and running.name.startswith(SIMULATED_PREFIX):
                self._evaluator.stop(running.name, reason)

    def _run_experiments(self) -> None:
        if running := self._evaluator.experiments.running():
            if conclude(running).winner:
                self._stop(WINNER_FOUND)
            elif now_ms() > running.started_ms + _LONGEST_TEST_MS:
                self._stop("the demo's time for it was up")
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
        url = f"{self._address}/api/simulated-outage/{{user_id}}"
        label = self._registry.register(OUTSIDE, {"url": url}).label
        times = {"window_ms": _WINDOW_MS, "step_ms": _MINUTE_MS, "limit_ms": _LONGEST_TEST_MS}
        self._launcher.start_canary(f"{name}-outage", label, [25, 50], **times)

    def _start_test(self, name: str) -> None:
        if (live := self._registry.live_label()) != POPULARITY.label:
            self._launcher.start_test(f"{name}-test", [POPULARITY.label, live], None, _WINDOW_MS)
