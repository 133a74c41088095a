"""The real commands on all the real servers, from homes that share no folder. The tests run in order, on one site."""

import json
import os
import shlex
import shutil
import subprocess
from contextlib import ExitStack, contextmanager

import psutil
import pytest

from reelrank.app import load_settings
from reelrank.serving.schema.generation import Tables
from reelrank.system.network import is_loopback
from tests.support import quick_spark
from tests.support.cluster import PATIENCE_SECONDS, Cluster, kill, python_without_the_checkout
from tests.support.processes import frozen, is_alive, request, run
from tests.support.servers import kill_services, require_maven, require_program, with_exports
from tests.support.site import histograms_of, vote_event
from tests.support.sql import OVERWRITE_EVENTS
from tests.support.waiting import wait_until

pytestmark = pytest.mark.cluster

WORKERS = "spark-worker-1", "spark-worker-2"
QUICK = quick_spark.CONF | {"spark.sql.shuffle.partitions": "2"}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Filled by commands whose homes are gone, and served from another."""
    require_maven()
    require_program("weed", "a whole cluster")
    home = tmp_path_factory.mktemp("cluster") / "servers"
    with ExitStack() as stack:
        stack.callback(kill_services, home)
        cluster = Cluster(load_settings(home=home, buckets=2, spark_memory="1g", spark_conf=QUICK))
        cluster.run("ingest", cluster.movies_file(), cluster.more_votes(1200))
        for command in ["batch"], ["train", "--model", "trending"], ["tidy"], ["replay", cluster.more_votes(600)]:
            cluster.run(*command)
        cluster.run("stream", "--once")
        stack.enter_context(cluster.running("serve", "--port", cluster.url.rpartition(":")[2])).wait_for_output(
            "Serving"
        )
        yield cluster


def sql(cluster, query, **changes):
    return json.loads(cluster.run("sql", query, "--json", **changes).stdout)


def test_every_server_listens_on_loopback_only(cluster):
    status = cluster.services("status")
    assert {name: service["state"] for name, service in status.items()} == dict.fromkeys(status, "up")
    processes = [psutil.Process(pid) for service in status.values() for pid in service["pids"].values()]
    sockets = [each for process in processes for each in process.net_connections() if each.status == "LISTEN"]
    assert len(sockets) >= 24
    assert [each.laddr for each in sockets if not is_loopback(each.laddr.ip)] == []


def test_another_home_serves_what_homes_that_are_gone_loaded_trained_and_streamed(cluster):
    cluster.assert_exact()
    assert request(f"{cluster.url}/api/users/user%201/recommendations?n=2")[1]["model"] == "trending-1"
    if checker := os.environ.get("REELRANK_TEST_CHECKER"):  # a second opinion, from a program of your own
        files = cluster.movies_file(), cluster.ratings_file(cluster.votes)
        subprocess.run([*shlex.split(checker), cluster.url, *files], check=True)


def test_both_workers_write_a_backlog_and_the_driver_does_not_hold_it(cluster):
    votes, writers, peaks = cluster.random_votes(6000), set(), []
    cluster.votes += votes
    events = [vote_event(*vote) for vote in votes]
    with cluster.running("stream", attack_watch_events=0) as stream:
        stream.wait_for_output("Following the log")
        wait_until(lambda: all(map(cluster.executors, WORKERS)), "an executor on each worker")
        driver, before = psutil.Process(stream.process.pid), cluster.site.queries.live().tally().read
        for copies in 1, 20:
            with frozen(driver):  # so that they make one micro-batch
                for _ in range(copies):
                    cluster.site.log.send(events)
            peaks.append(0)

            def is_applied():
                peaks[-1] = max(peaks[-1], driver.memory_info().rss)
                return cluster.applied() == cluster.site.log.extent().end

            wait_until(is_applied, "the backlog", PATIENCE_SECONDS, pause=0.2)
            for head in Tables(cluster.site.store, cluster.site.generations.live()).heads():
                writers |= {parent.pid for parent in psutil.Process(int(head.writer.rpartition(":")[2])).parents()}
        cluster.assert_exact()
    assert writers >= {cluster.process(worker).pid for worker in WORKERS}
    assert cluster.site.queries.live().tally().read == before + 21 * len(events)
    assert peaks[1] - peaks[0] < 10 << 20, "the payloads of the second micro-batch alone are 15 MB"


class Faults:
    """Each befalls a site that is taking votes, and ends with the site whole and `stream` at work."""

    def __init__(self, cluster, stack):
        self.cluster, self.stack = cluster, stack
        self.stream = self.start_stream("submit", "stream", until="Following the log")
        self.votes_go_on("at first")

    def start_stream(self, *command, until):
        stream = self.stack.enter_context(self.cluster.running(*command, stream_driver_events=0))
        stream.wait_for_output(until)
        return stream

    def votes_go_on(self, why):
        self.cluster.wait_for_new_votes(why)
        assert self.cluster.page_status() == 200

    def without_database(self, why):
        cluster = self.cluster
        assert (cluster.page_status(), cluster.health()["database"], cluster.post()) == (200, "down", 202)
        cluster.wait_for_stream(why)

    @contextmanager
    def during_a_batch(self):
        generation = self.cluster.site.generations.live().id
        batch = self.stack.enter_context(self.cluster.running("submit", "batch"))
        batch.wait_for_output("the Hive tables")
        yield
        assert batch.process.wait(2 * PATIENCE_SECONDS) == 0
        assert self.cluster.site.generations.live().id != generation
        self.votes_go_on("in the new generation")

    def kill_an_executor(self):
        kill(self.cluster.executors(WORKERS[0])[0])
        self.votes_go_on("with an executor killed")

    def freeze_an_executor(self):
        with frozen(self.cluster.executors(WORKERS[1])[0]):
            self.votes_go_on("with an executor frozen")

    def kill_the_driver(self):
        first, self.stream = self.stream, self.start_stream("stream", until="Standing by")
        for process in first.family():
            process.kill()
        self.votes_go_on("with the driver killed")

    def freeze_the_driver(self):
        first, self.stream = self.stream, self.start_stream("stream", until="Standing by")
        earlier = first.output().count("Standing by")
        with frozen(psutil.Process(first.process.pid)):
            self.stream.wait_for_output("Following the log")
            self.votes_go_on("with the driver frozen")
        wait_until(lambda: first.output().count("Standing by") == earlier + 1, "the driver that woke to stand by")
        first.process.terminate()

    def kill_the_database_and_the_master(self):
        kill(self.cluster.process("spark-master"))
        kill(self.cluster.process("postgres"))
        self.without_database("with PostgreSQL and Spark's master killed")
        assert self.cluster.services("up", "--cluster") == self.cluster.exports
        self.votes_go_on("with both started again")

    def freeze_the_servers(self):
        cluster = self.cluster
        with frozen(cluster.process("spark-master")):
            self.votes_go_on("with Spark's master frozen")
        with frozen(cluster.process("postgres")):
            self.without_database("with PostgreSQL frozen")
        with frozen(cluster.process("hbase", "hbase-thrift")):
            assert (cluster.page_status(), cluster.post()) == (503, 202)

    def kill_hbase(self):
        cluster = self.cluster
        kill(cluster.process("hbase", "hbase-thrift"))
        assert (cluster.page_status(), cluster.health()["store"], cluster.post()) == (503, "down", 202)
        kill(cluster.process("hbase"))
        cluster.services("up", "--cluster")
        self.votes_go_on("after HBase and its gateway were killed")

    def kill_kafka(self):
        cluster = self.cluster
        kill(cluster.process("kafka"))
        assert (cluster.page_status(), cluster.health()["log"], cluster.post()) == (200, "down", 503)
        cluster.services("up", "--cluster")
        wait_until(lambda: cluster.post() == 202, "the log to take votes again")


@pytest.fixture
def workers_lack_the_checkout(monkeypatch, tmp_path):
    monkeypatch.setenv("PYSPARK_PYTHON", str(python_without_the_checkout(tmp_path)))
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("workers_lack_the_checkout")
def test_counts_stay_exact_when_an_executor_is_killed_and_a_batch_is_promoted(cluster):
    with ExitStack() as stack:
        with cluster.replaying(rate=20):
            faults = Faults(cluster, stack)
            faults.kill_an_executor()
            with faults.during_a_batch():
                faults.votes_go_on("during a batch")
        cluster.assert_exact()
    assert json.loads(cluster.run("audit", "--json").stdout)["differences"] == []


@pytest.mark.long
@pytest.mark.usefixtures("workers_lack_the_checkout")
def test_counts_stay_exact_when_each_part_is_killed_and_frozen_and_a_batch_is_promoted(cluster):
    with ExitStack() as stack:
        with cluster.replaying(rate=20):
            faults = Faults(cluster, stack)
            faults.kill_an_executor()
            faults.freeze_an_executor()
            faults.kill_the_driver()
            faults.freeze_the_driver()
            faults.kill_the_database_and_the_master()
            with faults.during_a_batch():
                faults.freeze_the_servers()
            faults.kill_hbase()
        faults.kill_kafka()
        cluster.assert_exact()
    assert json.loads(cluster.run("audit", "--json").stdout)["differences"] == []


def test_sql_counts_what_the_batch_archived_and_keeps_a_users_tables_in_the_warehouse(cluster):
    counted = "SELECT sum(votes) AS votes, array('100%') AS text FROM movie_averages"
    [row] = sql(cluster, counted)
    assert row["text"] == ["100%"]
    assert sum(map(sum, histograms_of(cluster.votes[:1200]).values())) < row["votes"]
    assert "one of reelrank's tables" in cluster.run("sql", OVERWRITE_EVENTS, status=1).stderr
    sql(cluster, f"CREATE TABLE mine USING ORC AS {counted}")
    assert cluster.site.runtime.master.storage.paths("hive/reelrank.db/mine")
    assert sql(cluster, "SELECT * FROM mine", hiveserver=None, spark_master="local[1]") == [row]


@pytest.mark.long
def test_a_stream_that_a_restarted_master_has_forgotten_alerts_and_exits(cluster):
    def has_given_up():
        cluster.post()
        return stream.process.poll() is not None

    with cluster.running("stream", stream_stall_seconds=30) as stream:
        cluster.post()
        cluster.wait_for_stream("before the restart")
        kill(cluster.process("spark-master"))
        shutil.rmtree(cluster.of_servers.home / "services" / "spark-master" / "recovery")
        cluster.services("up", "--cluster")
        wait_until(has_given_up, "the stream to give up", PATIENCE_SECONDS, pause=1)
        assert stream.process.returncode == 1
    assert "The stream gave up" in cluster.run("alerts", "list").stdout


@pytest.mark.long
def test_data_and_addresses_survive_a_restart_and_the_servers_for_one_home_start_alone(cluster):
    status, applied = cluster.services("status"), cluster.applied()
    processes = [psutil.Process(pid) for service in status.values() for pid in service["pids"].values()]
    assert sorted(cluster.services("down")["stopped"]) == sorted(status)
    assert not any(map(is_alive, processes))
    exports = cluster.services("up")
    assert {name for name, _ in exports.items() - cluster.exports.items()} == {"REELRANK_METASTORE"}
    assert cluster.applied() == applied

    laptop = with_exports(cluster.of_servers, {}, home=cluster.folder / "laptop", prefix="laptop")
    run(laptop, "ingest", cluster.movies_file(), cluster.ratings_file(cluster.votes))
    run(on_servers := with_exports(laptop, exports), "batch")
    [row] = json.loads(run(on_servers, "sql", "SELECT count(*) AS votes FROM latest_votes", "--json").stdout)
    assert row["votes"] == sum(map(sum, histograms_of(cluster.votes).values()))
