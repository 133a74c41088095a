import json
import pickle
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from reelrank.ops.services.manager import LocalServices
from reelrank.settings import environment_for
from reelrank.warehouse.master.storage import s3_files
from reelrank.warehouse.spark.cores import cores_to_keep
from tests.support import quick_spark
from tests.support.processes import is_alive, request, run, running
from tests.support.servers import kill_services, with_exports
from tests.support.waiting import wait_until
from tests.support.web_service import web_service

JOB = """
from dataclasses import replace

from reelrank.app import load_settings, open_runtime
from reelrank.warehouse.spark.session import spark_session

with spark_session(replace(open_runtime(load_settings()).spark_setup, embedded=()), "batch"):
    print("started", flush=True)
    input()
"""


def test_a_job_that_is_stopped_while_spark_starts_leaves_no_jvm(settings):
    with running(settings, "stream") as stream:

        def family_with_a_jvm():
            with suppress(psutil.Error):
                family = stream.family()
                return any("org.apache.spark.deploy.SparkSubmit" in each.cmdline() for each in family) and family

        family = wait_until(family_with_a_jvm, "Spark's launcher")
        stream.process.terminate()
        wait_until(lambda: not any(map(is_alive, family)), "every process to end", 30)


def applications(exports):
    state = json.loads(request(f"{exports['REELRANK_SPARK_MASTER_PAGE']}/json/")[1])
    return {app["name"].split()[1]: app["cores"] for app in state["activeapps"]}


@pytest.mark.cluster
def test_a_job_on_a_standalone_cluster_leaves_the_stream_its_cores(runtime, settings):
    as_spark_has_it = {"spark-master": {"spark.deploy.defaultCores": str(2**31 - 1)}}
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    try:
        exports = LocalServices(runtime, as_spark_has_it).start(["spark-master", "spark-worker-1"])
        environment = environment_for(with_exports(settings, exports, spark_memory="512m"))
        with subprocess.Popen([sys.executable, "-c", JOB], env=environment, **pipes) as job:
            assert job.stdout.readline() == b"started\n"
            wait_until(lambda: applications(exports) == {"batch": 2}, "the batch to hold two of the four cores")
            job.communicate(b"\n")
    finally:
        kill_services(runtime.home.root)


@pytest.mark.parametrize(
    ("held", "limit"),
    [
        ({"job": 8}, 6),
        ({"job": 4}, None),  # the master's own limit stands
        ({"job": 7}, 6),
        ({"job": 6, "site stream": 2}, 6),
        ({"job": 0, "site stream": 2, "other": 6}, 6),
    ],
)
def test_the_limit_leaves_just_what_the_stream_lacks(monkeypatch, held, limit):
    apps = [{"id": name, "name": name, "cores": cores} for name, cores in held.items()]
    state = {"status": "ALIVE", "workers": [], "cores": 8, "coresused": sum(held.values()), "activeapps": apps}
    with web_service(monkeypatch, lambda _: (200, state)) as page:
        assert cores_to_keep(page.url, "job", "site stream", 2) == limit


@pytest.mark.cluster
def test_spark_finds_s3_keys_in_a_profile_as_ingest_does(settings, s3, tmp_path, monkeypatch):
    exports = dict(s3)
    keys = exports.pop("REELRANK_S3_ACCESS_KEY"), exports.pop("REELRANK_S3_SECRET_KEY")
    (profile := tmp_path / "credentials").write_text(
        "[default]\naws_access_key_id={}\naws_secret_access_key={}\n".format(*keys)
    )
    for name in "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(profile))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    place = f"{exports['REELRANK_WAREHOUSE']}/{tmp_path.name}"
    on_s3 = with_exports(settings, exports, warehouse=place, s3_region="us-east-1", spark_conf=quick_spark.CONF)
    (ratings := tmp_path / "ratings.csv").write_text("userId,movieId,rating,timestamp\nann,1,4.5,1600000000\n")
    run(on_s3, "ingest", ratings)
    assert "Counted 1 vote\n" in run(on_s3, "batch").stderr


def test_keys_from_the_environment_travel_to_tasks(settings, monkeypatch):
    given = {"AWS_ACCESS_KEY_ID": "the id", "AWS_SECRET_ACCESS_KEY": "the secret", "AWS_SESSION_TOKEN": "the token"}
    for name, value in (given | {"AWS_EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(name, value)
    sent = pickle.dumps(s3_files(settings.model_copy(update={"s3_region": "us-east-1"}), "bucket"))
    assert all(value.encode() in sent for value in given.values())
