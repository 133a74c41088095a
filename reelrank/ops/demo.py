"""Data, batch, stream, replay, web and a model, in one go."""

import logging
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

from reelrank.domain.errors import ReelrankError
from reelrank.features.experiments.simulation import simulation
from reelrank.features.recommend.registry import Registry
from reelrank.ops.demo_data import load_demo_data
from reelrank.ops.site_address import is_answering, site_address
from reelrank.settings import Settings
from reelrank.system.java import find_java_home
from reelrank.system.network import free_port
from reelrank.system.supervisor import Supervisor
from reelrank.webapp.server import listen

logger = logging.getLogger(__name__)

REPLAY_RATE = 10
_POLL_SECONDS = 0.2


def run_demo(settings: Settings, data: Path | None, announce: Callable[[str], None], *, visitors: bool = False) -> None:
    """Calls `announce` with the site's address once it is up, and runs until interrupted."""
    # Whatever would stop the demo should do so before the batch, not after.
    find_java_home()
    if not settings.port or "port" not in settings.model_fields_set:
        settings = settings.model_copy(update={"port": free_port(settings.port)})
    listen(settings).close()

    settings, to_replay = load_demo_data(settings, data)
    with Supervisor(settings) as children:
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
        if Registry(settings).live() is None:
            _train(children)
        with simulation(settings) if visitors else nullcontext(lambda: None) as simulate:
            while True:
                children.check()
                simulate()
                time.sleep(_POLL_SECONDS)


def _train(children: Supervisor) -> None:
    logger.info("Training a model. Until it is live, the page For you shows what is popular.")
    try:
        logger.info("%s", children.run("train").strip())
    except ReelrankError as error:
        logger.warning("Training failed, so popularity goes on serving: %s", error)
