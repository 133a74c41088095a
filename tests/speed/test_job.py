import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest.mock import Mock

import pytest

from reelrank.domain.errors import Unavailable
from reelrank.eventlog.base import EventsLost, Message, distance
from reelrank.monitoring.runs import recent_runs
from reelrank.serving.writer import NeedsBatch
from reelrank.speed import sources
from reelrank.speed.job import SpeedJob
from tests.support.checks import assert_serves
from tests.support.films import MOVIES, random_votes
from tests.support.log_admin import delete_log, other_producer, trim_log
from tests.support.site import Site
from tests.support.waiting import wait_until


@pytest.fixture
def job(spark, site):
    return SpeedJob(spark, site.runtime)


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
    [run] = recent_runs(site.runtime.database, "stream")
    counted = run.details["rows"]["events"]
    assert (run.status, counted["read"], counted["reasons"]) == ("ok", 62, {"malformed": 2})


def test_a_store_that_cannot_list_its_tables_is_asked_once_and_stops_no_vote(site, job, monkeypatch):
    site.publish(MOVIES)
    site.publish(MOVIES)
    listing = Mock(side_effect=Unavailable("store", "Its master is away."))
    monkeypatch.setattr(site.store, "namespaces", listing)
    site.send(*(votes := random_votes(random.Random(5), 6)))
    job.drain()
    assert_serves(site.queries.live(), MOVIES, votes)
    assert listing.call_count == 1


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


def test_over_tls_and_sasl_from_several_partitions_and_another_programs_transactions(spark, settings, servers):
    votes = [(str(user), "1", 4.0, 5) for user in range(30)]
    secure = servers.site_settings(settings, **servers.secure_kafka | {"store": "embedded"})
    with closing(Site(secure)) as site, other_producer(secure, transactional_id=secure.prefix) as producer:
        site.publish(MOVIES)
        site.send(*votes)
        producer.init_transactions()
        for user, finish in ("aborted", producer.abort_transaction), ("committed", producer.commit_transaction):
            producer.begin_transaction()
            event = {"type": "rating", "user_id": user, "movie_id": 2, "rating": 1, "time_ms": 5}
            for payload in json.dumps(event).encode(), b"x" * 100_000:
                producer.send(site.log.options.topic, payload, partition=0).get(30)
            finish()
        wait_until(lambda: distance({}, site.log.extent().end) == 30 + 2 * 3, "the last transaction marker")

        SpeedJob(spark, site.runtime).drain()
        assert_serves(site.queries.live(), MOVIES, [*votes, ("committed", "2", 1.0, 5)])
        progress = site.queries.live().progress()
        assert (progress.offsets, progress.tally.rejected) == (site.log.extent().end, 1)


def test_events_that_the_log_dropped_stop_the_stream_with_the_remedy(spark, either_site):
    either_site.publish(MOVIES)
    either_site.send(("a", "1", 4.0))
    trim_log(either_site.settings, either_site.log.extent().end)
    with pytest.raises(EventsLost, match="--accept-loss"):
        SpeedJob(spark, either_site.runtime).drain()
