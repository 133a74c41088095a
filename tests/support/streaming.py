"""A stream and a batch for a `Site`, without Spark."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from reelrank.domain.scale import HALF_STARS
from tests.support.site import Site


@contextmanager
def streaming(site):
    """It pauses between turns, so a read that does not wait comes too early."""
    stopping = threading.Event()

    def follow():
        with closing(Site(site.settings)) as own:
            while not stopping.wait(0.05):
                own.drain()

    with ThreadPoolExecutor(1) as thread:
        following = thread.submit(follow)
        try:
            yield
        finally:
            stopping.set()
            following.result()


def rebuild(site, movies, votes, **options):
    """A new generation, of those and of all that the log holds."""
    extent = site.log.extent()
    events = list(site.log.decoded(extent.start, extent.end, HALF_STARS))
    return site.publish(movies, votes, events=events, offsets=extent.end, **options)
