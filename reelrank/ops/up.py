"""Web, stream and the schedule, supervised."""

import logging
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from functools import partial

from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.domain.times import now_ms
from reelrank.monitoring.heartbeat import Heartbeat
from reelrank.ops.schedule.drop_folder import DropFolder
from reelrank.ops.schedule.scheduler import Cron, Scheduler
from reelrank.ops.supervision import KeptRunning, surviving
from reelrank.runtime import Runtime
from reelrank.serving.schema.generation_pointer import Generations, OutdatedStore
from reelrank.system.home import Home
from reelrank.system.java import find_java_home
from reelrank.system.supervisor import STOP_SECONDS
from reelrank.system.threads import wait_for
from reelrank.webapp.server import has_named_keys, is_answering, listen, site_address

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.2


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
        built_ms = (lambda: None) if now else partial(_built_ms, Generations(runtime.store))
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
            commands = {command for feature in runtime.features for command in feature.kept_running(runtime)}
            added += [KeptRunning(children, command, alerts).tick for command in commands]
            chores = heartbeat.tick, web.tick, stream.tick, scheduler.tick, *added
            ticks = list(map(surviving, chores))
            while not is_stopping():
                for tick in ticks:
                    tick()
                time.sleep(_POLL_SECONDS)
            logger.info("Stopping")


def _childrens_lock(home: Home) -> AbstractContextManager[int]:
    """A lock for children to inherit. It outlasts a killed `up` for just as long as they hold its port and locks."""
    if home.is_locked("children"):
        logger.info("Waiting for the processes of the last `reelrank up` to end")
        wait_for(lambda: not home.is_locked("children"), 2 * STOP_SECONDS)
    path = home.root / "locks" / "children"
    return home.lock("children", refusal=f"Processes of the last `reelrank up` still hold {path}. End them first.")


def _built_ms(generations: Generations) -> int | None:
    """When the live generation was built, if one is known. A server that is down now may yet come up."""
    try:
        live = generations.live()
    except OutdatedStore:
        return now_ms()  # the worker rebuilds it, and a whole run is not needed for that
    except Unavailable as error:
        logger.warning("%s", error)
        return None
    return live.built_ms if live else None
