"""The thread in each web worker that carries reviews' votes from the outbox to the log."""

import logging
import threading
import time

from flask import Flask

from reelrank.domain.errors import ReelrankError
from reelrank.features.reviews.outbox import deliver_votes
from reelrank.webapp.backend import backend

logger = logging.getLogger(__name__)

_PAUSE_SECONDS = 0.5
_OUTAGE_PAUSE_SECONDS = 5


def start_courier(app: Flask) -> None:
    threading.Thread(target=_deliver_forever, args=[app], name="review votes", daemon=True).start()


def deliver_once(app: Flask) -> int:
    with app.app_context():
        parts = backend()
    return deliver_votes(parts.master.home, parts.database, parts.queries, parts.log, parts.master.settle_scale)


def _deliver_forever(app: Flask) -> None:
    last_fault = None
    while True:
        time.sleep(_OUTAGE_PAUSE_SECONDS if last_fault else _PAUSE_SECONDS)
        try:
            deliver_once(app)
            last_fault = None
        except Exception as error:  # whatever it is, the votes are safe and the next round tries again
            if type(error) is not last_fault:
                logger.warning("Reviews' votes are waiting: %s", error, exc_info=not isinstance(error, ReelrankError))
            last_fault = type(error)
