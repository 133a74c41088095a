"""Under `up`, starts the batches that changes have asked for."""

import logging

from reelrank.db.database import Database
from reelrank.domain.times import now_ms
from reelrank.monitoring.batch_requests import BatchRequests
from reelrank.system.supervisor import Supervisor

logger = logging.getLogger(__name__)

_PAUSE_MS = 1000


class RequestedBatches:
    """Requests that come during a batch make one more."""

    def __init__(self, database: Database, children: Supervisor) -> None:
        self._database, self._children = database, children
        self._requests = BatchRequests(database)
        self._is_running, self._look_ms = False, 0

    def tick(self) -> None:
        if self._is_running:
            self._is_running = self._children.reap("batch") is None
        elif (now := now_ms()) >= self._look_ms:
            self._look_ms = now + _PAUSE_MS
            is_due = self._requests.pending() and not self._database.is_locked("batch")
            if is_due and (request := self._requests.claim(now)):
                logger.info("Starting a batch, because %s", request.reason)
                self._children.start("batch")
                self._is_running = True
