import json
import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from unittest.mock import Mock

import pytest

from reelrank.domain.errors import Unavailable
from reelrank.eventlog.base import EventsLost, Message, distance
from reelrank.monitoring.runs import recent_runs
from reelrank.serving.schema.generation import Tables
from reelrank.serving.write.shard import NeedsBatch
from reelrank.speed import lease, sources
from reelrank.speed.job import SpeedJob
from reelrank.speed.lease import Lease
from reelrank.speed.micro_batch import on_driver_if_small
from tests.support.checks import assert_serves
from tests.support.films import MOVIES, random_votes
from tests.support.log_admin import delete_log, other_producer, trim_log
from tests.support.site import Site
from tests.support.waiting import wait_until


@pytest.fixture
def job(spark, site):
    return SpeedJob(spark, site.runtime)


def is_caught_up(site):
    return not distance(site.queries.live().tables.progress().offsets, site.log.extent().end)


@contextmanager
def running(job):
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(job.run)
        try:
            yield
        finally:
            job.stop()
    outcome.result()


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
    with running(job):
        wait_until(lambda: listing.called, "the clean-up")
        site.send(*(votes := random_votes(random.Random(5), 6)))
        wait_until(lambda: is_caught_up(site), "the stream")
    assert_serves(site.queries.live(), MOVIES, votes)
    assert listing.call_count == 1


def test_a_running_job_outlives_its_checkpoint_its_store_and_its_log(site, job):
    rng, votes = random.Random(4), []

    def votes_land():
        votes.extend(more := random_votes(rng, 6))
        site.send(*more)
        wait_until(lambda: is_caught_up(site), "the stream")
        assert_serves(site.queries.live(), MOVIES, votes)

    with running(job):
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


def test_a_second_stream_stands_by_until_the_first_falls_silent(site, job, monkeypatch, caplog):
    caplog.set_level("INFO")
    site.publish(MOVIES)
    assert Lease(site.generations).renew()  # and never again, as if frozen
    monkeypatch.setattr(lease, "LEASE_SECONDS", 1000)
    site.send(*(votes := random_votes(random.Random(6), 10)))
    with running(job):
        wait_until(lambda: "Standing by" in caplog.text, "the standby")
        assert (site.queries.live().tally().read, recent_runs(site.runtime.database)) == (0, [])
        monkeypatch.setattr(lease, "LEASE_SECONDS", 0)
        wait_until(lambda: is_caught_up(site), "the takeover")
    assert_serves(site.queries.live(), MOVIES, votes)


@pytest.mark.parametrize("most_on_driver", [80, 81])
def test_a_task_for_each_shard_writes_a_large_micro_batch(spark, site, most_on_driver):
    votes = random_votes(random.Random(7), 80)
    generation = site.publish(MOVIES, shards=3)
    site.send(*votes)
    site.log.append([Message(b"k", b"not json")])
    records = [record for chunk in site.log.read({}, site.log.extent().end) for record in chunk]
    batch = spark.createDataFrame([record[:4] for record in records[::-1]], sources.RECORD_COLUMNS)
    written = site.writer.apply(site.log.extent().log_id, {}, on_driver_if_small(batch, most_on_driver))
    assert (written.end, written.tally.read, written.tally.rejected) == ({0: 81}, 81, 1)
    assert_serves(site.queries.live(), MOVIES, votes)
    writers = {head.writer.rpartition(":")[2] for head in Tables(site.store, generation).heads()}
    assert (str(os.getpid()) in writers) == (most_on_driver == 81)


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
        progress = site.queries.live().tables.progress()
        assert (progress.offsets, site.queries.live().tally().rejected) == (site.log.extent().end, 1)


def test_events_that_the_log_dropped_stop_the_stream_with_the_remedy(spark, either_site):
    either_site.publish(MOVIES)
    either_site.send(("a", "1", 4.0))
    trim_log(either_site.settings, either_site.log.extent().end)
    with pytest.raises(EventsLost, match="--accept-loss"):
        SpeedJob(spark, either_site.runtime).drain()
