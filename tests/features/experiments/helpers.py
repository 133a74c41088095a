from contextlib import closing

from reelrank.domain.events import EventType, checked_event
from reelrank.domain.scale import HALF_STARS
from reelrank.eventlog.base import Message, Position
from reelrank.eventlog.connect import open_served_log
from reelrank.features.experiments.state import Experiment
from reelrank.features.recommend.impressions import encode_impression


def log_lists(settings, lists):
    with closing(open_served_log(settings)) as log:
        log.append([Message(served.user_id.encode(), encode_impression(served)) for served in lists])


def experiment_of(shares, name="test", salt="pepper", **more):
    return Experiment(name, salt, shares, 1000, 100, 250, 0, Position("none", {}), **more)


def watch(site, *watches):
    """Each is (user, movie, time_ms)."""
    site.log.send(
        checked_event(EventType.WATCH, user, movie, scale=HALF_STARS, received_ms=time_ms)
        for user, movie, time_ms in watches
    )


def no_spark():
    raise AssertionError("Spark was started with nothing to do")
