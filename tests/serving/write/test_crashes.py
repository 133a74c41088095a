"""Invariants 3 and 4 on the real writer: it is killed between any two row writes, and must recover."""

import itertools
import math
import random
import shutil
from contextlib import suppress

import pytest

from reelrank.serving.schema.generation import Tables
from reelrank.serving.store.base import MAX_VALUE_BYTES, Table
from reelrank.serving.write import shard
from tests.support.checks import assert_serves
from tests.support.films import MOVIES, random_votes
from tests.support.site import Site


class Crash(BaseException):
    pass


class CrashingStore:
    """Lets `writes_left` more rows be written. Of a call that exceeds it, any rows may get through, as in HBase."""

    def __init__(self, store, rng):
        self.real, self.rng, self.writes_left = store, rng, math.inf

    def __getattr__(self, name):
        return getattr(self.real, name)

    def table(self, namespace, name):
        return CrashingTable(self, self.real.table(namespace, name))

    def write(self, keys, action):
        allowed = min(len(keys), self.writes_left)
        self.writes_left -= allowed
        action(self.rng.sample(sorted(keys), allowed))
        if allowed < len(keys):
            raise Crash


class CrashingTable(Table):
    def __init__(self, store, real):
        self.store, self.real = store, real

    def get_many(self, keys):
        return self.real.get_many(keys)

    def page(self, *arguments):
        return self.real.page(*arguments)

    def put(self, rows, stamp=None):
        self.store.write(rows, lambda keys: self.real.put({key: rows[key] for key in keys}, stamp))

    def delete(self, keys, stamp=None):
        self.store.write(keys, lambda some: self.real.delete(some, stamp))

    def swap(self, key, expected, value):
        outcomes = []
        self.store.write([key], lambda keys: outcomes.extend(self.real.swap(key, expected, value) for _ in keys))
        return outcomes[0]


def crashes(site, writes, action):
    site.store.writes_left = writes
    with suppress(Crash):
        action()
        site.store.writes_left = math.inf
        return False
    site.store.writes_left = math.inf
    return True


@pytest.mark.parametrize("cell_bytes", [MAX_VALUE_BYTES, 100])
def test_a_crash_at_each_write_and_again_during_recovery(runtime, monkeypatch, cell_bytes):
    monkeypatch.setattr(shard, "MAX_VALUE_BYTES", cell_bytes)
    monkeypatch.setattr(shard, "INLINE_BYTES", cell_bytes)
    before = [("a", "1", 4.0, 5), ("b", "1", 2.0, 5), ("a", "2", 3.0, 5), ("a", "3", 3.0, 5)]
    # A re-rating, a withdrawal of the last vote, a first vote, and a vote that leaves the average as it was.
    after = [("a", "1", 5.0, 6), ("a", "2", None, 6), ("a", "4", 1.0, 6), ("b", "3", 3.0, 6)]
    site = Site(runtime.settings, CrashingStore(runtime.store, random.Random(0)))
    for writes in itertools.count():
        site.publish(MOVIES, before, offsets=site.log.extent().end)
        site.generations.drop_retired(0)
        site.send(*after)
        if not crashes(site, writes, site.drain):
            break
        crashes(site, writes // 2, site.drain)
        site.drain()
        assert_serves(site.queries.live(), MOVIES, before + after)
        assert site.queries.live().tally().read == len(after)
        assert [head.redo for head in Tables(site.store, site.generations.live()).heads()] == [None, None]
    assert writes > 30


@pytest.mark.parametrize("seed", range(60))
def test_a_random_schedule_of_crashes_rebuilds_and_replays(runtime, seed):
    rng = random.Random(seed)
    site = Site(runtime.settings, CrashingStore(runtime.store, rng))
    in_files, sent = random_votes(rng, 8), []
    site.publish(MOVIES, in_files)

    def send():
        sent.extend(votes := random_votes(rng, rng.randint(1, 5)))
        site.send(*votes)

    def micro_batch():
        start, end = sorted(rng.randint(0, len(sent)) for _ in range(2))
        site.micro_batch({0: start}, {0: end})

    def stage():
        site.generations.drop_abandoned()
        return site.stage(MOVIES, in_files + sent, offsets={0: len(sent)})

    def rebuild():
        budget, site.store.writes_left = site.store.writes_left, rng.choice([math.inf, math.inf, 30])
        staged = stage()
        send()
        site.store.writes_left = budget
        site.drain()
        site.writer.promote(staged)
        site.generations.drop_retired(0)

    def lose_the_store():
        site.store.writes_left = math.inf
        shutil.rmtree(runtime.home.store)
        site.writer.promote(stage())

    applied = 0
    for action in rng.choices([send, micro_batch, site.drain, rebuild, lose_the_store], [6, 5, 2, 3, 0.3], k=30):
        crashes(site, rng.choice([math.inf, rng.randint(0, 80)]), action)
        previous, applied = applied, site.queries.live().tables.progress().offsets[0]
        assert applied >= previous, "a reader lost sight of streamed events"

    site.drain()
    assert_serves(site.queries.live(), MOVIES, in_files + sent)
    assert site.rows(site.generations.live()) == site.rows(stage())
