"""Invariant 3 with several writers at once: each is stopped at every call to the store, and some wake much later."""

import itertools
import random
import threading
from contextlib import suppress
from functools import partial

import pytest

from reelrank.domain.erasure import ErasedUsers
from reelrank.serving.queries import Queries
from reelrank.serving.schema.generation import Tables
from reelrank.serving.store.base import Stamp, Table
from reelrank.serving.write import shard
from reelrank.serving.write.user_erasure import forget_user
from reelrank.serving.write.writer import LiveWriter, write_here
from tests.support.checks import assert_serves
from tests.support.films import MOVIES, SEGMENTS, TIMES, USERS, random_events, random_votes

SEEDS = range(40)
_current = threading.local()


class Killed(BaseException):
    pass


class Task:
    """A thread that runs only from one call to the store until the next, when it is told to."""

    def __init__(self, work):
        self.is_done = self.is_killed = False
        self.failure, self.calls = None, 0
        self._go, self._stopped = threading.Semaphore(0), threading.Semaphore(0)
        threading.Thread(target=self._run, args=[work], daemon=True).start()
        self._stopped.acquire()

    def step(self):
        self._go.release()
        self._stopped.acquire()
        if self.failure:
            raise self.failure

    def finish(self):
        while not self.is_done:
            self.step()

    def stop_here(self):
        self.calls += 1
        assert self.calls < 5000, "a task that never ends"
        self._stopped.release()
        self._go.acquire()
        if self.is_killed:
            raise Killed

    def _run(self, work):
        _current.task = self
        try:
            with suppress(Killed):
                work()
        except Exception as error:
            self.failure = error
        finally:
            self.is_done = True
            self._stopped.release()


class StoppingStore:
    """It can also do without the swap, or stamp each write when it arrives, as a clock would."""

    is_remote = False  # so that a writer starts no threads of its own

    def __init__(self, real, without):
        self.real, self.without, self.clock = real, without, itertools.count(10**6)

    def __getattr__(self, name):
        return getattr(self.real, name)

    def table(self, namespace, name):
        return StoppingTable(self, self.real.table(namespace, name))


class StoppingTable(Table):
    def __init__(self, store, real):
        self.store, self.real = store, real

    def stop(self):
        if task := getattr(_current, "task", None):
            task.stop_here()

    def stamp(self, stamp):
        return Stamp(stamp.shard, next(self.store.clock)) if stamp and self.store.without == "stamps" else stamp

    def get_many(self, keys):
        self.stop()
        return self.real.get_many(keys)

    def page(self, *arguments):
        self.stop()
        return self.real.page(*arguments)

    def put(self, rows, stamp=None):
        self.stop()
        self.real.put(rows, self.stamp(stamp))

    def delete(self, keys, stamp=None):
        self.stop()
        self.real.delete(keys, self.stamp(stamp))

    def swap(self, key, expected, value):
        self.stop()
        return self.real.swap(key, self.real.get(key) if self.store.without == "swap" else expected, value)


def play(site, seed, without=None):
    """Asserts that the store ends up exact."""
    rng, store = random.Random(seed), StoppingStore(site.store, without)
    votes, erased = random_votes(rng, 8), [ErasedUsers()]
    log_id, _, first = site.log.extent()
    generation = site.publish(MOVIES, votes, offsets=first, shards=rng.randint(1, 3))
    site.generations.drop_retired(0)
    in_memory, awake, asleep, sent = Queries(site.store), [], [], 0

    def micro_batch(start, records):
        LiveWriter(store, site.log, lambda: erased[-1]).apply(log_id, start, partial(write_here, records))

    for turn in range(10):
        later = [(user, movie, rating, time_ms + turn) for user, movie, rating, time_ms in random_votes(rng, 4)]
        votes, sent, start = votes + later, sent + len(later), Tables(site.store, generation).progress().offsets
        site.send(*later)
        records = [record for chunk in site.log.read(start, site.log.extent().end) for record in chunk]
        awake += [Task(partial(micro_batch, start, records)) for _ in range(rng.randint(1, 2))]
        if turn == 6 and seed % 2:
            erased.append(erased[0].with_users(USERS[:1], TIMES[-1] + 100))
            erasure = Task(partial(forget_user, store, USERS[0], erased[-1].latest_ms()))
            awake.append(erasure)
        while awake := [task for task in awake if not task.is_done]:
            task, fate = rng.choice(awake), rng.random()
            if fate < 0.03 and not (erased[-1] and task is erasure):
                asleep.append(awake.pop(awake.index(task)))
            elif fate < 0.035 and asleep:
                awake.append(asleep.pop(rng.randrange(len(asleep))))
            else:
                task.step()
        in_memory.load()

    Task(partial(micro_batch, site.log.extent().end, [])).finish()
    for task in asleep:
        task.is_killed = rng.random() < 0.3
        task.finish()
    kept = [vote for vote in votes if not erased[-1].covers(vote[0], vote[3])]
    assert_serves(in_memory.live(), MOVIES, kept)
    assert in_memory.live().tally().read == sent
    assert not erased[-1] or in_memory.live().versions(USERS[0], "votes") == {}


@pytest.mark.parametrize("seed", SEEDS)
def test_tasks_that_stop_anywhere_and_wake_late_harm_nothing(site, monkeypatch, seed):
    if seed % 3 == 0:  # so that each redo record lies in parts
        monkeypatch.setattr(shard, "INLINE_BYTES", 0)
        monkeypatch.setattr(shard, "MAX_VALUE_BYTES", 200)
    play(site, seed)


@pytest.mark.parametrize("seed", SEEDS[:2])
def test_nor_do_they_on_hbase(remote_site, seed):
    play(remote_site, seed)


@pytest.mark.parametrize("seed", SEEDS[:2])
def test_nor_does_one_that_wakes_after_edits_bans_and_profiles(either_site, seed):
    """Each micro-batch's first task stops one call later than that of the one before it."""
    site, rng, events, asleep = either_site, random.Random(seed), [], []
    generation, store = site.publish(MOVIES, segments=SEGMENTS), StoppingStore(site.store, None)
    for calls in range(8, 24):
        events += (later := random_events(rng, 6, later_ms=calls))
        site.log.send(later)
        log_id, _, end = site.log.extent()
        asleep.append(task := Task(partial(LiveWriter(store, site.log, ErasedUsers).catch_up, log_id, end)))
        while task.calls < calls and not task.is_done:
            task.step()
        site.drain()
    for task in asleep:
        task.finish()
    assert site.rows(generation) == site.rows(site.stage(MOVIES, events=events, segments=SEGMENTS))


@pytest.mark.parametrize("without", ["swap", "stamps"])
def test_the_same_schedules_end_wrong_without(site, without):
    with pytest.raises(AssertionError):  # noqa: PT012
        for seed in SEEDS:
            play(site, seed, without)
