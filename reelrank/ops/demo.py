"""Data, batch, stream, replay, web and what the features add, in one go."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from reelrank.ops.demo_data import load_demo_data
from reelrank.runtime import Runtime
from reelrank.system.java import find_java_home
from reelrank.system.network import free_port
from reelrank.webapp.server import is_answering, listen, site_address

logger = logging.getLogger(__name__)

REPLAY_RATE = 10
_POLL_SECONDS = 0.2


def run_demo(runtime: Runtime, data: Path | None, announce: Callable[[str], None], *, visitors: bool = False) -> None:
    """Calls `announce` with the site's address once it is up, and runs until interrupted."""
    # Whatever would stop the demo should do so before the batch, not after.
    find_java_home()
    if not runtime.settings.port or "port" not in runtime.settings.model_fields_set:
        runtime = runtime.with_settings(port=free_port(runtime.settings.port))
    listen(runtime.settings).close()

    runtime, to_replay = load_demo_data(runtime, data)
    settings = runtime.settings
    with runtime.supervisor() as children, ExitStack() as stack:
        children.run("batch")
        children.start("serve")
        children.start("stream")
        while not is_answering(settings):
            children.check()
            time.sleep(_POLL_SECONDS)
        if to_replay:
            logger.info("Replaying the newest ratings, %d a second", REPLAY_RATE)
            children.start("replay", str(to_replay), "--rate", str(REPLAY_RATE))
        announce(site_address(settings))
        ticks = [stack.enter_context(feature.beside_demo(runtime, children, visitors)) for feature in runtime.features]
        while True:
            children.check()
            for tick in filter(None, ticks):
                tick()
            time.sleep(_POLL_SECONDS)
