"""Which model a user gets: a salted hash of their id, so every worker gives the same answer every time."""

import logging
import threading
import time
from hashlib import blake2b
from typing import NamedTuple

from reelrank.domain.errors import ReelrankError
from reelrank.features.experiments.plan.records import Experiments
from reelrank.features.experiments.plan.state import Experiment

logger = logging.getLogger(__name__)

REFRESH_SECONDS = 1.0
_WAIT_SECONDS = 0.5


class Arm(NamedTuple):
    experiment: str
    model: str


class Split:
    """Users lie on a line from 0 to 1. The control takes its share from the top, and the others from the bottom.

    So when a canary's two shares grow, they take in new users and nobody changes sides.
    """

    def __init__(self, experiment: Experiment) -> None:
        self._salt = experiment.salt.encode()
        (control, control_share), *others = experiment.shares.items()
        self._ranges = [(1 - control_share, 1.0, Arm(experiment.name, control))]
        start = 0.0
        for model, share in others:
            self._ranges.append((start, start + share, Arm(experiment.name, model)))
            start += share

    def arm_for(self, user_id: str) -> Arm | None:
        digest = blake2b(user_id.encode(errors="surrogatepass"), digest_size=6, key=self._salt).digest()
        place = int.from_bytes(digest) / (1 << 48)
        for start, end, arm in self._ranges:
            if start <= place < end:
                return arm
        return None


class Assignments:
    """The running experiment, read again in the background about once a second while requests come."""

    def __init__(self, experiments: Experiments) -> None:
        self._experiments = experiments
        self._split: Split | None = None
        self._lock = threading.Lock()
        self._reader: threading.Thread | None = None
        self._read_at = -float("inf")
        self._wait_until = 0.0
        self._is_failing = False

    def arm_for(self, user_id: str) -> Arm | None:
        """None if the user is in no experiment."""
        if (age := time.monotonic() - self._read_at) >= REFRESH_SECONDS:
            reader = self._start_reading()
            # After a quiet spell, what we know is too old to use while the database may be about to answer.
            if age >= 2 * REFRESH_SECONDS and not self._is_failing:
                reader.join(max(0.0, self._wait_until - time.monotonic()))
        split = self._split
        return split.arm_for(user_id) if split else None

    def models_in_use(self) -> list[str]:
        return list(running.shares) if (running := self._experiments.running()) else []

    def _start_reading(self) -> threading.Thread:
        with self._lock:
            if not (self._reader and self._reader.is_alive()):
                self._wait_until = time.monotonic() + _WAIT_SECONDS
                self._reader = threading.Thread(target=self._read, name="assignments", daemon=True)
                self._reader.start()
            return self._reader

    def _read(self) -> None:
        try:
            running = self._experiments.running()
        except (ReelrankError, OSError) as error:
            if not self._is_failing:
                logger.warning("Users keep their arms until the database answers. %s", error)
            self._is_failing = True
        else:
            self._split, self._is_failing = Split(running) if running else None, False
        finally:
            self._read_at = time.monotonic()
