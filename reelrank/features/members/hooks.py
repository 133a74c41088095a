"""What `FEATURE` has the rest of reelrank call."""

import logging
import time

from sqlalchemy import select

from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.feature import Erasure
from reelrank.features.members.tables import waiting_erasures
from reelrank.runtime import Runtime

logger = logging.getLogger(__name__)

_PAUSE_SECONDS = 5


def finish_erasures(runtime: Runtime) -> None:
    """Those that a request had to leave, or was killed in. It runs for as long as its web worker."""
    while True:
        time.sleep(_PAUSE_SECONDS)
        try:
            for (user_id,) in runtime.database.query(select(waiting_erasures)):
                erase_unless_busy(runtime, user_id)
        except Unavailable:
            pass  # the requests report it
        except Exception as error:  # the request stays, and the next round tries again
            logger.warning("An erasure is waiting: %s", error, exc_info=not isinstance(error, ReelrankError))


def erase_unless_busy(runtime: Runtime, user_id: str) -> Erasure | None:
    """An erasure waits for every job that reads master data, which a request should not."""
    from reelrank.features.members.erase import erase_user  # the web app seldom needs Arrow

    if any(map(runtime.database.is_locked, ("batch", "readers", "load"))):
        return None
    runtime.join_site()
    return erase_user(runtime, user_id)
