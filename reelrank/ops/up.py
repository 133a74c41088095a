"""Web, stream and the schedule, supervised."""

import logging
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from functools import partial

from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.domain.times import now_ms
from reelrank.monitoring.alerts import Alerts
from reelrank.monitoring.heartbeat import Heartbeat
from reelrank.ops.drop_folder import DropFolder
from reelrank.ops.requested_batches import RequestedBatches
from reelrank.ops.scheduler import Cron, Scheduler
from reelrank.runtime import Runtime
from reelrank.serving.directory import Directory
from reelrank.system.home import Home
from reelrank.system.java import find_java_home
from reelrank.system.supervisor import STOP_SECONDS, Supervisor, ending, wait_for
from reelrank.webapp.server import has_named_keys, is_answering, listen, site_address

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
_TROUBLE_SECONDS = 5
LONGEST_PAUSE_SECONDS = 60
HEALTHY_MS = 300_000  # a child that lived this long starts with a clean record
DEATHS_BEFORE_ALERT = 3


def run_up(runtime: Runtime, *, now: bool, announce: Callable[[str], None], is_stopping: Callable[[], bool]) -> None:
    """Calls `announce` with the site's address once it answers. What could never work is raised before that."""
    cron = Cron(runtime.settings.schedule)
    find_java_home()
    home = runtime.home
    with (
        home.lock("up", refusal=f"`reelrank up` is already running in {home.root}. Stop it, or name another --home."),
        _childrens_lock(home) as lock,
    ):
        with listen(runtime.settings, has_keys=has_named_keys(runtime)) as listener:
            runtime = runtime.with_settings(port=listener.getsockname()[1])
        settings, alerts = runtime.settings, runtime.alerts
        drop_folder = DropFolder(runtime)
        built_ms = (lambda: None) if now else partial(_built_ms, Directory(runtime.store))
        with runtime.supervisor(inherited=[lock]) as children, closing(Heartbeat(runtime.database)) as heartbeat:
            web = KeptRunning(children, "serve", alerts)
            while not is_answering(settings):
                if is_stopping():
                    return
                if children.reap("serve") is not None:
                    raise ReelrankError("The web app did not start; see its message above.")
                time.sleep(_POLL_SECONDS)
            announce(site_address(settings))
            logger.info("Each run takes new files from %s", drop_folder.root)
            stream = KeptRunning(children, "stream", alerts)
            scheduler = Scheduler(runtime.database, alerts, children, cron, built_ms)
            added = [feature.beside_up(runtime, children) for feature in runtime.features if feature.beside_up]
            requested = RequestedBatches(runtime.database, children)
            chores = heartbeat.tick, web.tick, stream.tick, scheduler.tick, requested.tick, *added
            ticks = list(map(_surviving, chores))
            while not is_stopping():
                for tick in ticks:
                    tick()
                time.sleep(_POLL_SECONDS)
            logger.info("Stopping")


def _surviving(tick: Callable[[], None]) -> Callable[[], None]:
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


def _childrens_lock(home: Home) -> AbstractContextManager[int]:
    """A lock for children to inherit. It outlasts a killed `up` for just as long as they hold its port and locks."""
    if home.is_locked("children"):
        logger.info("Waiting for the processes of the last `reelrank up` to end")
        wait_for(lambda: not home.is_locked("children"), 2 * STOP_SECONDS)
    path = home.root / "locks" / "children"
    return home.lock("children", refusal=f"Processes of the last `reelrank up` still hold {path}. End them first.")


def _built_ms(directory: Directory) -> int | None:
    """When the live generation was built, if one is known. A server that is down now may yet come up."""
    try:
        live = directory.live()
    except Unavailable as error:
        logger.warning("%s", error)
        return None
    return live.built_ms if live else None


class KeptRunning:
    """Starts the command, and at each `tick` starts it again if it has ended: after 1 s, then 2 s, 4 s and so on."""

    def __init__(self, children: Supervisor, command: str, alerts: Alerts, clock: Callable[[], int] = now_ms) -> None:
        self._children = children
        self._command = command
        self._alerts = alerts
        self._clock = clock
        self._deaths = 0
        self._restart_ms: int | None = None
        self._start()

    def tick(self) -> None:
        if self._restart_ms is not None:
            if self._clock() >= self._restart_ms:
                self._start()
        elif (status := self._children.reap(self._command)) is not None:
            self._plan_restart(status)

    def _start(self) -> None:
        self._children.start(self._command)
        self._started_ms, self._restart_ms = self._clock(), None

    def _plan_restart(self, status: int) -> None:
        now = self._clock()
        self._deaths = 1 if now - self._started_ms >= HEALTHY_MS else self._deaths + 1
        pause = min(2 ** (self._deaths - 1), LONGEST_PAUSE_SECONDS)
        self._restart_ms = now + pause * 1000
        logger.warning("`reelrank %s` %s. Starting it again in %d s.", self._command, ending(status), pause)
        if self._deaths == DEATHS_BEFORE_ALERT:
            self._alerts.raise_once(
                f"{self._command} dying at {now}",
                "keeps_dying",
                f"`reelrank {self._command}` has died {self._deaths} times in a row; last it {ending(status)}. "
                "`reelrank up` keeps restarting it, and its output has the cause.",
                command=self._command,
                status=status,
            )
