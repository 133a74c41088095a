import os
import zipfile
from pathlib import Path
from unittest.mock import Mock

import pyspark
import pytest
from py4j.protocol import Py4JError
from pyspark.sql import SparkSession

from reelrank.domain.errors import ReelrankError
from reelrank.system import java
from reelrank.warehouse.spark.conf import HADOOP_VERSION
from reelrank.warehouse.spark.session import write_bundle
from tests.support.commands import invoke

SERVERS = {"store": "hbase://127.0.0.1", "log": "kafka://127.0.0.1"}


@pytest.mark.parametrize("command", [["batch"], ["stream"], ["submit", "batch"]])
def test_a_remote_master_with_an_embedded_part_is_refused_with_the_reason(settings, command):
    remote = settings.model_copy(update={"spark_master": "spark://127.0.0.1:7077"})
    assert "embedded store and log: that is a file" in invoke(remote, *command, status=1).stderr


def test_a_master_on_another_host_needs_a_driver_address(runtime, monkeypatch):
    setup = runtime.with_settings(**SERVERS).spark_setup
    monkeypatch.delenv("SPARK_LOCAL_IP", raising=False)
    setup.check_master("spark://127.0.0.1:7077")
    with pytest.raises(ReelrankError, match="SPARK_LOCAL_IP"):
        setup.check_master("spark://elsewhere.invalid:7077")


@pytest.mark.parametrize(
    ("changes", "jars"),
    [
        ({}, "connector.jar"),
        ({"spark_conf": {"spark.jars": "metrics.jar"}}, "metrics.jar,connector.jar"),
        ({"spark_conf": {"spark.jars.packages": "org.apache.hadoop:hadoop-aws:3.4.2"}}, "connector.jar"),
        ({"spark_conf": {"spark.jars.packages": "org.apache.spark:spark-sql-kafka-0-10_2.13:4.1.0"}}, None),
        ({"spark_conf": {"spark.jars": "/opt/jars/*"}, "fetch_kafka_connector": False}, "/opt/jars/*"),
    ],
)
def test_the_kafka_connector_joins_the_operators_jars_unless_they_bring_it(runtime, monkeypatch, changes, jars):
    monkeypatch.setattr("reelrank.warehouse.spark.conf.kafka_connector_jars", lambda: "connector.jar")
    assert runtime.with_settings(**SERVERS | changes).spark_setup.conf("stream").get("spark.jars") == jars


def test_the_bundle_holds_one_package_with_its_hive_files(tmp_path):
    names = zipfile.ZipFile(write_bundle(tmp_path)).namelist()
    assert {name.split("/")[0] for name in names} == {"reelrank"}
    assert "reelrank/hql/5_rankings/rankings.hql" in names


def test_without_maven_the_message_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(java, "user_cache_path", lambda _: tmp_path)
    with pytest.raises(ReelrankError, match="apt install maven"):
        java.resolve_jars("kafka", [java.Artifact("org.apache.kafka:kafka_2.13:4.1.2")])


def test_a_metastore_service_is_given_no_folder_of_this_home(runtime, tmp_path):
    shared = runtime.with_settings(metastore="thrift://127.0.0.1:9083", warehouse=str(tmp_path / "shared"))
    assert shared.spark_setup.conf("metastore")["spark.sql.warehouse.dir"] == f"file://{tmp_path}/shared/hive"


def test_a_metastore_that_is_too_new_for_sparks_client_is_explained(runtime, monkeypatch):
    refusal = Py4JError("org.apache.thrift.TApplicationException: Invalid method name: 'get_table'")
    monkeypatch.setattr(SparkSession.Builder, "getOrCreate", Mock(side_effect=refusal))
    monkeypatch.setattr("os.environ", dict(os.environ))
    with (
        pytest.raises(ReelrankError, match=r"Hive 4\.0\.1.*spark\.sql\.hive\.metastore\.version"),
        runtime.spark("sql"),
    ):
        pass


def test_spark_knows_hadoop_at_the_version_of_the_s3_connector():
    assert (Path(pyspark.__file__).parent / "jars" / f"hadoop-client-api-{HADOOP_VERSION}.jar").exists()
