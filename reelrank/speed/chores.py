"""What the working stream does besides applying votes. A thread does it, so a frozen database delays no vote."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from reelrank.domain.errors import ReelrankError
from reelrank.feature import StreamMonitor
from reelrank.serving.schema.generation_pointer import Directory
from reelrank.speed.lease import Lease
from reelrank.speed.statistics import StreamStatistics

logger = logging.getLogger(__name__)

_PAUSE_SECONDS = 1
_CLEAN_UP_SECONDS = 60


class Chores:
    def __init__(
        self,
        lease: Lease,
        statistics: StreamStatistics,
        monitors: Sequence[StreamMonitor],
        directory: Directory,
        grace_seconds: float,
    ) -> None:
        self._lease, self._statistics, self._monitors = lease, statistics, monitors
        self._directory, self._grace_seconds = directory, grace_seconds
        self._clean_up_due = 0.0

    @contextmanager
    def in_background(self) -> Iterator[None]:
        ended = threading.Event()
        thread = threading.Thread(target=self._repeat, args=[ended], name="chores", daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()

    def finish(self) -> None:
        """For a stream that ends when it has caught up."""
        for monitor in self._monitors:
            monitor.look()

    def _repeat(self, ended: threading.Event) -> None:
        chores = self._statistics.save_if_due, self._clean_up_if_due, *(each.look_if_due for each in self._monitors)
        while not ended.wait(_PAUSE_SECONDS):
            for chore in chores if self._lease.is_held else ():
                try:
                    chore()
                except Exception as error:  # the votes go on, and the next round tries again
                    logger.warning(
                        "A chore of the stream failed. %s", error, exc_info=not isinstance(error, ReelrankError)
                    )

    def _clean_up_if_due(self) -> None:
        """Listing tables takes HBase's master, which the stream otherwise does without."""
        if time.monotonic() >= self._clean_up_due:
            self._clean_up_due = time.monotonic() + _CLEAN_UP_SECONDS
            self._directory.drop_retired(self._grace_seconds)
