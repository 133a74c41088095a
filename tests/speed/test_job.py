import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from reelrank.eventlog.base import Message, distance
from reelrank.serving.writer import NeedsBatch
from reelrank.speed import sources
from reelrank.speed.job import SpeedJob
from tests.support.checks import assert_serves
from tests.support.films import MOVIES, random_votes
from tests.support.log_admin import delete_log
from tests.support.waiting import wait_until


@pytest.fixture
def job(spark, site):
    return SpeedJob(spark, site.settings, site.store, site.log)


def test_draining_needs_a_generation(job):
    with pytest.raises(NeedsBatch, match="reelrank batch"):
        job.drain()


def test_draining_applies_a_backlog_in_bounded_micro_batches(site, job, monkeypatch):
    monkeypatch.setattr(sources, "MAX_BATCH_RECORDS", 25)
    votes = random_votes(random.Random(3), 60)
    site.publish(MOVIES)
    site.log.append([Message(b"k", b"\xffnot json"), Message(b"k", b"")])
    site.send(*votes)
    job.drain()
    assert_serves(site.queries.live(), MOVIES, votes)
    assert site.queries.live().progress().tally.rejected == 2


def test_a_running_job_outlives_its_checkpoint_its_store_and_its_log(site, job):
    rng, votes = random.Random(4), []

    def votes_land():
        votes.extend(more := random_votes(rng, 6))
        site.send(*more)
        wait_until(lambda: not distance(site.queries.live().progress().offsets, site.log.extent().end), "the stream")
        assert_serves(site.queries.live(), MOVIES, votes)

    with ThreadPoolExecutor() as pool:
        running = pool.submit(job.run)
        try:
            site.publish(MOVIES)
            votes_land()
            shutil.rmtree(site.settings.home / "checkpoints", ignore_errors=True)
            votes_land()
            shutil.rmtree(site.settings.home / "store")
            site.publish(MOVIES)
            votes_land()
            delete_log(site.settings)
            site.publish(MOVIES, votes)
            votes_land()
        finally:
            job.stop()
    running.result()
