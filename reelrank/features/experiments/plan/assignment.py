"""Which model a user gets: a salted hash of their id, so every worker gives the same answer every time."""

from hashlib import blake2b
from typing import NamedTuple

from reelrank.feature import TrafficSplit
from reelrank.features.experiments.plan.records import Experiments
from reelrank.features.experiments.plan.state import Experiment
from reelrank.features.recommend.lists.last_known import LastKnown


class Arm(NamedTuple):
    experiment: str
    model: str


def arm_in(experiment: Experiment, user_id: str) -> Arm | None:
    """Users lie on a line from 0 to 1. The control takes its share from the top, and the others from the bottom.

    So when a canary's two shares grow, they take in new users and nobody changes sides.
    """
    digest = blake2b(user_id.encode(errors="surrogatepass"), digest_size=6, key=experiment.salt.encode()).digest()
    place, end = int.from_bytes(digest) / (1 << 48), 0.0
    (control, control_share), *others = experiment.shares.items()
    if place >= 1 - control_share:
        return Arm(experiment.name, control)
    for model, share in others:
        if place < (end := end + share):
            return Arm(experiment.name, model)
    return None


class Assignments(TrafficSplit):
    """By the experiment that is running as each request comes."""

    def __init__(self, experiments: Experiments) -> None:
        self._experiments = experiments
        self._running = LastKnown(experiments.running, None, "Users keep their arms until the database answers.")

    def arm_for(self, user_id: str) -> Arm | None:
        """None if the user is in no experiment."""
        return arm_in(running, user_id) if (running := self._running.get()) else None

    def models_in_use(self) -> list[str]:
        return list(running.shares) if (running := self._experiments.running()) else []
