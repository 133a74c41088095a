import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest
import requests
from sqlalchemy import text

from reelrank.app import open_runtime
from reelrank.db import database as databases
from reelrank.db.documents import write_document
from reelrank.db.job_kinds import BATCH
from reelrank.db.job_queue import JobQueue
from reelrank.domain.errors import Conflict, ReelrankError, Unavailable
from reelrank.domain.times import now_ms
from reelrank.feature import Job
from reelrank.feature_list import FEATURES
from reelrank.monitoring.alerts import count_alerts
from reelrank.ops import worker as workers
from reelrank.serving.schema.generation import LAYOUT
from reelrank.system.supervisor import Supervisor
from tests.support.processes import is_alive
from tests.support.waiting import wait_until
from tests.support.worker import working
from tests.webapp.catalogue import MOVIES, VOTES
from tests.webapp.helpers import serving


@pytest.fixture
def queue(either_db):
    with open_runtime(either_db) as runtime:
        yield JobQueue(runtime.database)


def test_each_job_is_done_once_and_in_order_by_several_workers(either_db, queue):
    done = []
    jobs = {"note": Job(lambda _, number: done.append(number) or int(number))}
    with working(either_db, jobs), working(either_db, jobs):
        asked = [queue.ask("note", str(number)) for number in range(20)]
        assert list(map(queue.wait, asked)) == list(range(20))
    assert (done, queue.pending("note")) == (list(map(str, range(20))), [])


def test_a_long_job_holds_up_no_other_kind_and_a_refusal_is_final(either_db, queue):
    def refuse(_):
        raise Conflict("Not like this.")

    may_end = threading.Event()
    with working(either_db, {"long": Job(lambda _: may_end.wait(60)), "quick": Job(refuse)}):
        long = queue.ask("long")
        with pytest.raises(Conflict, match="Not like this"):
            queue.wait(queue.ask("quick"))
        with pytest.raises(Unavailable, match="not done yet"):
            queue.wait(long, 0)
        may_end.set()
        assert queue.wait(long) is True


def test_a_failing_job_is_put_off_ever_longer_with_one_alert(runtime, monkeypatch):
    queue, pauses, put_off = JobQueue(runtime.database), [], JobQueue.put_off

    def work(_):
        if len(pauses) < 8:
            raise ReelrankError("It broke.")

    def put_off_for_no_time(self, job, seconds, why, **how):
        pauses.append(seconds)
        put_off(self, job, 0, why, **how)

    monkeypatch.setattr(JobQueue, "put_off", put_off_for_no_time)
    queue.ask("flaky")
    with working(runtime.settings, {"flaky": Job(work)}):
        wait_until(lambda: not queue.pending("flaky"), "the job")
    assert (pauses, count_alerts(runtime.database).open) == ([5, 10, 20, 40, 80, 160, 300, 300], 1)


def test_requests_share_a_batch_and_one_that_comes_meanwhile_gets_another(runtime, monkeypatch):
    queue, started = JobQueue(runtime.database), []

    def run(_, *words):
        if not started:
            queue.ask_instead(BATCH, "three")
        started.append(words)

    monkeypatch.setattr(Supervisor, "run", run)
    for reason in "one", "two":
        queue.ask_instead(BATCH, reason)
    with closing(workers.Worker(runtime, workers.all_jobs(FEATURES))):
        wait_until(lambda: not queue.pending(BATCH), "the batches")
    assert started == [("batch",)] * 2


def test_what_waited_in_the_last_releases_database_becomes_jobs(settings, monkeypatch):
    with monkeypatch.context() as patch, open_runtime(settings) as old:
        patch.setattr(databases, "REVISION", 9)
        with old.database.transaction() as connection:
            connection.execute(text("INSERT INTO waiting_erasures VALUES ('ann')"))
            write_document(connection, "batch-request", "", json.dumps({"reason": "a merge", "token": "1"}))
    with open_runtime(settings) as new:
        due = JobQueue(new.database).due("erase", BATCH)
    assert [(job.kind, job.arguments[0]) for job in due] == [("erase", "ann"), (BATCH, "a merge")]
    assert 0 < int(due[0].arguments[1]) <= now_ms()


def test_serve_restarts_a_worker_that_is_killed_in_a_job_and_takes_it_along_at_the_end(site):
    site.publish(MOVIES, VOTES)
    database = site.runtime.database
    queue = JobQueue(database)

    def worker():
        children = psutil.Process(server.pid).children()
        return next((child for child in children if is_alive(child) and child.cmdline()[-1:] == ["worker"]), None)

    with serving(site.settings, "--workers", "1") as (server, address):
        with database.lock("load"):  # which archiving waits for
            job = queue.ask("archive")
            wait_until(lambda: database.is_locked("jobs-archive"), "the job to begin")
            (first := worker()).kill()
            wait_until(lambda: not is_alive(first), "its end")
        assert queue.pending("archive")
        queue.wait(job)
        assert requests.delete(f"{address}/api/users/u0", timeout=60).json()["done"]
        assert site.queries.live().votes("u0", 5).results == []
        second = worker()
    assert not is_alive(second)


def with_layout(site, layout):
    """As another release would have described the live generation."""
    site.generations.update_control(b"live", lambda stored: re.sub(rb'"layout":\d+', b'"layout":%d' % layout, stored))


@pytest.mark.parametrize("keep_trying", [True, False])
def test_streams_share_one_rebuild_of_an_earlier_store_and_leave_a_later_one_alone(site, monkeypatch, keep_trying):
    attempts = []

    def run(_, *words):
        attempts.append(words[0])
        if keep_trying and len(attempts) == 1:
            raise ReelrankError("It broke.")
        site.publish(MOVIES)
        return "{}"

    def stream(_):
        with open_runtime(site.settings) as runtime:
            workers.await_rebuild(runtime, keep_trying=keep_trying)
        return site.generations.needs_rebuild()

    monkeypatch.setattr(Supervisor, "run", run)
    monkeypatch.setattr(workers, "FIRST_PAUSE_SECONDS", 0)
    site.publish(MOVIES)
    with_layout(site, LAYOUT + 1)
    assert (stream(0), attempts) == (True, [])
    with_layout(site, LAYOUT - 1)
    with ThreadPoolExecutor(3) as hosts:
        assert list(hosts.map(stream, range(3))) == [False] * 3
    assert attempts == ["batch"] * (1 + keep_trying)


def test_a_change_of_segments_is_asked_for_once_and_takes_a_batch(site):
    queue, changed = JobQueue(site.runtime.database), site.runtime.with_settings(segments=["country"])
    same, other = (workers.RebuildWatch(site.store, queue, segments) for segments in ([], ["country"]))
    site.publish(MOVIES)
    same.tick()
    assert queue.pending(workers.REBUILD) == []
    other.tick()
    [job], work = queue.pending(workers.REBUILD), workers.all_jobs([])[workers.REBUILD][0]
    assert (work(site.runtime), work(changed)) == (None, ["batch"])
    queue.finish(job, result=None)
    other.tick()
    assert queue.pending(workers.REBUILD) == []
    site.publish(MOVIES, refused_segments={"country": "names people"})
    assert work(changed) is None
