from reelrank.domain.events import EventType, checked_event
from reelrank.domain.scale import HALF_STARS
from reelrank.eventlog.base import Position
from reelrank.features.experiments.plan.state import Experiment


def experiment_of(shares, name="test", salt="pepper", **more):
    return Experiment(name, salt, shares, 1000, 100, 250, 0, Position("none", {}), **more)


def watch(site, *watches):
    """Each is (user, movie, time_ms)."""
    site.log.send(
        checked_event(EventType.WATCH, user, movie, scale=HALF_STARS, received_ms=time_ms)
        for user, movie, time_ms in watches
    )
