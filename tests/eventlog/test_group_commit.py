"""Writes that share a commit: each gets its own answer, and none before it is durable."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

import pytest

from reelrank.domain.errors import Unavailable
from reelrank.eventlog.base import Message
from reelrank.eventlog.embedded import EmbeddedLog
from reelrank.eventlog.group_commit import GroupCommit
from tests.support.waiting import wait_until


class HeldLog:
    """Its first commit lasts until `release`, so that the writes sent meanwhile make one group."""

    def __init__(self, pool, commit, seconds=60):
        self.groups = []
        self.commits = GroupCommit(self._commit, seconds)
        self.release = threading.Event()
        self._pool, self._outcomes = pool, commit
        self.first = pool.submit(self.commits.submit, "first")
        wait_until(lambda: self.groups, "the first commit to begin", pause=0.001)

    def together(self, *writes):
        answers = [self._pool.submit(self.commits.submit, write) for write in writes]
        wait_until(lambda: len(self.commits._waiting) == len(writes), "the writes to wait", pause=0.001)
        assert not any(answer.done() for answer in (self.first, *answers))
        self.release.set()
        return answers

    def _commit(self, group):
        self.groups.append(sorted(group))
        assert self.release.wait(60)
        return ["FIRST"] if group == ["first"] else self._outcomes(group)


@pytest.fixture
def pool():
    with ThreadPoolExecutor(4) as pool:
        yield pool


def in_capitals(group):
    return [ValueError(write) if write == "bad" else write.upper() for write in group]


def test_waiting_writes_share_a_commit_and_each_gets_its_own_outcome(pool):
    log = HeldLog(pool, in_capitals)
    a, bad, b = log.together("a", "bad", "b")
    assert (log.first.result(), a.result(), b.result(), repr(bad.exception())) == (
        "FIRST",
        "A",
        "B",
        "ValueError('bad')",
    )
    assert log.groups == [["first"], ["a", "b", "bad"]]


@pytest.mark.parametrize(("failure", "told"), [(OSError, {OSError}), (SystemExit, {SystemExit, Unavailable})])
def test_a_commit_that_fails_or_is_cut_short_acknowledges_nothing_and_holds_nobody(pool, failure, told):
    def fail(_):
        raise failure

    log = HeldLog(pool, fail)
    assert {type(answer.exception()) for answer in log.together("a", "b", "c")} == told
    assert log.first.result() == log.commits.submit("first") == "FIRST"


def test_a_stalled_commit_holds_only_its_own_thread_and_what_was_refused_is_never_written(pool):
    log = HeldLog(pool, in_capitals, seconds=0.05)
    for write in "waits", "is refused at once":
        with pytest.raises(Unavailable, match="not answering"):
            log.commits.submit(write)
    log.release.set()
    assert (log.first.result(), log.commits.submit("later")) == ("FIRST", "LATER")
    assert log.groups == [["first"], ["later"]]


def append_until_killed(path, acknowledged):
    def append(thread):
        for number in count():
            name = b"%d.%d" % (thread, number)
            acknowledged.put((name, log.append([Message(b"k", name)] * 3).offsets[0]))

    log = EmbeddedLog(path)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(append, range(6)))


def test_a_killed_writer_leaves_every_acknowledged_list_no_part_of_another_and_no_lock(tmp_path):
    context = multiprocessing.get_context("spawn")
    acknowledged = context.SimpleQueue()
    writer = context.Process(target=append_until_killed, args=(tmp_path / "log", acknowledged), daemon=True)
    writer.start()
    ends = dict(acknowledged.get() for _ in range(60))
    writer.kill()
    writer.join()
    with closing(EmbeddedLog(tmp_path / "log")) as log:
        stored = [record.payload for chunk in log.read({}, log.extent().end) for record in chunk]
        assert log.append([Message(b"k", b"next")]).offsets == {0: len(stored) + 1}
    assert stored[::3] == stored[1::3] == stored[2::3]
    assert len(set(stored)) == len(stored) / 3
    assert all(stored[end - 3 : end] == [name] * 3 for name, end in ends.items())
