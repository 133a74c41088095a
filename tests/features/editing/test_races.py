"""Of two edits that exclude each other, one is refused, whichever processes they come from."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from threading import Barrier, BrokenBarrierError

import pytest

from reelrank.domain.errors import Conflict
from reelrank.features.editing.editor import Editor
from tests.support.site import Site
from tests.webapp.catalogue import MOVIES


@pytest.mark.parametrize(
    "edits",
    [
        [("merge", "1", "2"), ("merge", "2", "1")],
        [("merge", "1", "2"), ("merge", "2", "3"), ("merge", "3", "1")],
        [("add", "new", {"title": "One"}), ("add", "new", {"title": "Other"})],
    ],
    ids=["opposite merges", "a circle of three", "one new id"],
)
def test_one_of_conflicting_edits_is_refused(either_db, monkeypatch, edits):
    """Each has its own connections, as a process has, and waits for the others between its check and its write."""
    checked, send = Barrier(len(edits), timeout=0.5), Editor._send

    def send_together(*arguments):
        with suppress(BrokenBarrierError):
            checked.wait()
        send(*arguments)

    def attempt(edit):
        with closing(Site(either_db)) as own, suppress(Conflict):
            getattr(Editor("ann", own.runtime.database, own.log, own.queries.live()), edit[0])(*edit[1:])
            return "accepted"
        return "refused"

    monkeypatch.setattr(Editor, "_send", send_together)
    with closing(Site(either_db)) as site, ThreadPoolExecutor(len(edits)) as pool:
        site.publish(MOVIES)
        assert list(pool.map(attempt, edits)).count("refused") == 1
        site.drain()
        assert site.queries.live().movies(["1"])
