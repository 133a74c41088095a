"""The real commands on all the real servers, which are killed in turn while votes keep coming."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psutil
import pytest

from reelrank.app import load_settings, open_runtime
from reelrank.domain.scale import HALF_STARS
from reelrank.system.network import free_port, is_loopback
from tests.support.checks import assert_serves
from tests.support.films import MOVIE_IDS, MOVIES, random_votes
from tests.support.loading import load
from tests.support.processes import is_alive, request, run, running
from tests.support.servers import require_maven, with_exports
from tests.support.site import Site, histograms_of
from tests.support.spark_cluster import SparkCluster, python_without_the_checkout
from tests.support.sql import assert_only_own_tables_change
from tests.support.waiting import wait_until

pytestmark = pytest.mark.cluster

PATIENCE_SECONDS = 240
EXECUTORS = {"spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1", "spark.sql.shuffle.partitions": "2"}


class Deployment:
    def __init__(self, settings):
        self.settings = settings
        self.url = f"http://127.0.0.1:{settings.port}"
        self.votes = random_votes(random.Random(7), 40)
        self.rng = random.Random(8)

    def services(self, action):
        return json.loads(run(self.settings, "services", action, "--json").stdout)

    def kill(self, service, process):
        victim = psutil.Process(self.services("status")[service]["pids"][process])
        victim.kill()
        wait_until(lambda: not is_alive(victim), f"{process} to die")

    def post(self, user, movie, rating, time_ms):
        vote = {"user_id": user, "movie_id": movie, "rating": rating, "timestamp": time_ms / 1000}
        return request(f"{self.url}/api/ratings", vote)[0]

    def health(self):
        return request(f"{self.url}/healthz")[1]

    def vote(self):
        """Each by a new user, so that losing any would show. One that got no 202 is sent again at the end."""
        vote = f"voter {len(self.votes)}", self.rng.choice(MOVIE_IDS), self.rng.choice(HALF_STARS.ratings), 1000
        self.votes.append(vote)
        return vote, self.post(*vote)

    @contextmanager
    def traffic(self):
        finished, answers = threading.Event(), []

        def keep_voting():
            while not finished.wait(0.1):
                answers.append(self.vote())

        with ThreadPoolExecutor() as pool:
            voting = pool.submit(keep_voting)
            try:
                wait_until(lambda: len(answers) > 20, "votes to flow")
                yield
            finally:
                finished.set()
        voting.result()
        assert {status for _, status in answers} <= {202, 503}
        for vote in [vote for vote, status in answers if status == 503]:
            wait_until(lambda vote=vote: self.post(*vote) == 202, "the log to take votes again")

    def assert_exact(self):
        wait_until(lambda: self.health()["stream_lag"] == 0, "the stream to catch up", PATIENCE_SECONDS)
        with closing(Site(self.settings)) as site:
            assert_serves(site.queries.live(), MOVIES, self.votes)


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    require_maven()
    folder = tmp_path_factory.mktemp("cluster")
    settings = load_settings(home=folder / "home", buckets=2, port=free_port(), spark_memory="1g")
    try:
        deployment = Deployment(with_exports(settings, Deployment(settings).services("up")))
        load(open_runtime(settings).master, MOVIES, deployment.votes)
        run(deployment.settings, "batch")
        with running(deployment.settings, "serve") as web:
            web.wait_for_output("Serving on")
            yield deployment
    finally:
        run(settings, "services", "down")


def test_every_server_listens_on_loopback_only(deployment):
    status = deployment.services("status")
    assert {name: service["state"] for name, service in status.items()} == dict.fromkeys(status, "up")
    processes = [psutil.Process(pid) for service in status.values() for pid in service["pids"].values()]
    sockets = [each for process in processes for each in process.net_connections() if each.status == "LISTEN"]
    assert len(sockets) >= 8
    assert [each.laddr for each in sockets if not is_loopback(each.laddr.ip)] == []


def test_no_acknowledged_vote_is_lost_when_the_stream_the_broker_or_hbase_is_killed(deployment):
    page = f"{deployment.url}/movie_rankings"
    with deployment.traffic(), running(deployment.settings, "stream") as stream:
        stream.wait_for_output("Following the log")
        wait_until(lambda: request(f"{deployment.url}/api/users/voter%2050/ratings")[1]["results"], "a streamed vote")
        stream.process.kill()

    with running(deployment.settings, "stream"):
        deployment.assert_exact()

        with deployment.traffic():
            deployment.kill("kafka", "kafka")
            assert deployment.post(*deployment.votes[-1]) == 503
            assert request(page)[0] == 200
            assert (deployment.health()["log"], deployment.health()["store"]) == ("down", "ok")
            deployment.services("up")
        deployment.assert_exact()

        with deployment.traffic():
            deployment.kill("hbase", "hbase")
            status, text = request(page)
            assert (status, "<html" in text, "Traceback" in text) == (503, True, False)
            assert (deployment.health()["log"], deployment.health()["store"]) == ("ok", "down")
            assert deployment.post(*deployment.votes[-1]) == 202
            deployment.services("up")
        deployment.assert_exact()


def test_both_jobs_run_through_spark_submit_and_pyhive_counts_what_is_served(deployment, tmp_path, monkeypatch):
    def count_in_hive():
        query = "SELECT sum(votes) AS votes, array('100%') AS text FROM movie_averages"
        [row] = json.loads(run(deployment.settings, "sql", query, "--json").stdout)
        assert row["text"] == ["100%"]
        return row["votes"]

    before = count_in_hive()
    monkeypatch.setenv("PYSPARK_PYTHON", str(python_without_the_checkout(tmp_path)))
    monkeypatch.chdir(tmp_path)
    with SparkCluster(tmp_path) as cluster:
        cluster.start()
        on_cluster = deployment.settings.model_copy(update={"spark_master": cluster.url, "spark_conf": EXECUTORS})
        with running(on_cluster, "submit", "stream") as stream:
            with deployment.traffic():
                stream.wait_for_output("Following the log")
            deployment.assert_exact()
            run(on_cluster, "submit", "batch")
            archived = sum(sum(histograms_of(deployment.votes).get(movie.movie_id, ())) for movie in MOVIES)
            served = request(f"{deployment.url}/api/rankings?limit=1000")[1]["results"]
            assert before < count_in_hive() == sum(row["count"] for row in served) == archived
            assert deployment.vote()[1] == 202
            deployment.assert_exact()
    assert all(list((tmp_path / worker).glob("app-*/*/reelrank.zip")) for worker in ("first", "second"))
    assert "no_such_table" in run(deployment.settings, "sql", "SELECT * FROM no_such_table", status=1).stderr


def test_a_stream_that_a_restarted_master_has_forgotten_alerts_and_exits(deployment, tmp_path):
    def has_given_up():
        deployment.vote()
        return stream.process.poll() is not None

    with SparkCluster(tmp_path) as cluster:
        cluster.start()
        changes = {"spark_master": cluster.url, "spark_conf": EXECUTORS, "stream_stall_seconds": 40}
        with running(deployment.settings.model_copy(update=changes), "stream") as stream:
            deployment.vote()
            deployment.assert_exact()
            cluster.restart_master()
            wait_until(has_given_up, "the stream to give up", PATIENCE_SECONDS)
            assert stream.process.returncode == 1
    assert "The stream gave up" in run(deployment.settings, "alerts", "list").stdout


def test_sql_through_hiveserver_changes_only_a_users_own_tables(deployment):
    assert_only_own_tables_change(deployment.settings, run)


def test_data_and_addresses_survive_a_restart(deployment):
    status = deployment.services("status")
    processes = [psutil.Process(pid) for service in status.values() for pid in service["pids"].values()]
    assert sorted(deployment.services("down")["stopped"]) == sorted(status)
    assert not any(map(is_alive, processes))
    assert with_exports(deployment.settings, deployment.services("up")) == deployment.settings
    run(deployment.settings, "stream", "--once")
    deployment.assert_exact()
