from contextlib import closing

from reelrank.domain.served import encode_served
from reelrank.eventlog.base import Message, Position
from reelrank.eventlog.connect import open_served_log
from reelrank.experiments.state import Experiment


def log_lists(settings, lists):
    with closing(open_served_log(settings)) as log:
        log.append([Message(served.user_id.encode(), encode_served(served)) for served in lists])


def experiment_of(shares, name="test", salt="pepper", **more):
    return Experiment(name, salt, shares, 1000, 100, 250, 0, Position("none", {}), **more)
