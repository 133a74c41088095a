"""From settings to Spark's properties."""

import os
from collections.abc import Sequence

import pyspark

from reelrank.domain.errors import ReelrankError
from reelrank.settings import EMBEDDED, Settings
from reelrank.system.home import Home
from reelrank.system.java import Artifact, resolve_jars
from reelrank.system.network import is_loopback
from reelrank.warehouse.manifest import rows_read
from reelrank.warehouse.master import MasterData

DERBY_VERSION = "10.16.1.1"  # the one that Spark ships

_SMALL_HOME_ROWS = 3_000_000
# At the usual thresholds, a twentieth of these, a third of a batch goes to compiling code that is soon done with.
_OPTIMISE_ONLY_PER_ROW_CODE = [
    "-XX:Tier4InvocationThreshold=100000",
    "-XX:Tier4MinInvocationThreshold=12000",
    "-XX:Tier4CompileThreshold=300000",
    "-XX:Tier4BackEdgeThreshold=400000",
]
_ALREADY_IN_SPARK = ("org.apache.hadoop:*", "org.apache.spark:spark-tags_2.13", "org.scala-lang:*", "org.slf4j:*")


def job_conf(settings: Settings, job: str) -> dict[str, str]:
    """Only `sql` and `batch` open the metastore, and `batch` leaves the embedded one to `sql`."""
    conf = {
        "spark.app.name": f"{settings.prefix} {job}",
        "spark.master": settings.spark_master,
        "spark.driver.memory": settings.spark_memory,
        "spark.driver.defaultJavaOptions": " ".join(_java_options(settings)),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.artifact.isolation.enabled": "false",  # one session needs none, and it slows every query
        "spark.sql.codegen.aggregate.map.twolevel.enabled": "false",  # its first level is too small for our groups
        "spark.sql.requireAllClusterKeysForCoPartition": "false",  # buckets by user will do to join on user and movie
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.variable.substitute": "false",  # a file's name is text, even if it holds ${env:...}
        "spark.sql.warehouse.dir": f"file://{Home(settings.home).hive}",
        "spark.sql.sources.partitionColumnTypeInference.enabled": "false",
    }
    if is_local(settings.spark_master):
        conf["spark.sql.shuffle.partitions"] = str(2 * (os.cpu_count() or 1))
    if job == "sql" or (job == "batch" and settings.metastore != EMBEDDED):
        conf |= _metastore_conf(settings)
    if job == "batch":
        conf["spark.scheduler.mode"] = "FAIR"  # users' histories are staged beside the queries
        conf["spark.sql.execution.arrow.maxRecordsPerBatch"] = "50000"  # each batch of movies touches all the rankings
    if job == "stream":
        conf["spark.cores.max"] = "1"  # it only fetches, and would otherwise hold a standalone cluster for good
        if settings.log != EMBEDDED and not (_has_own_jars(settings) or is_submitted()):
            conf["spark.jars"] = kafka_connector_jars()
    return conf | settings.spark_conf


def kafka_connector_jars() -> str:
    connector = Artifact(f"org.apache.spark:spark-sql-kafka-0-10_2.13:{pyspark.__version__}", _ALREADY_IN_SPARK)
    return ",".join(jar.as_uri() for jar in resolve_jars("spark-kafka", [connector]))


def is_local(master: str) -> bool:
    return master.startswith("local")


def is_submitted() -> bool:
    """Whether spark-submit started this process, in which case its JVM is running already."""
    return "PYSPARK_GATEWAY_PORT" in os.environ


def check_master(settings: Settings, master: str) -> None:
    if is_local(master):
        return
    if embedded := [part for part in ("store", "log") if getattr(settings, part) == EMBEDDED]:
        raise ReelrankError(
            f"The Spark master {master} cannot be used with the embedded {' and '.join(embedded)}: that is a file on "
            "this machine, which executors cannot reach. Set REELRANK_STORE and REELRANK_LOG, or use local[*]."
        )
    host = master.partition("://")[2].rpartition(":")[0].strip("[]")
    if not is_loopback(host) and "SPARK_LOCAL_IP" not in os.environ and not is_submitted():
        raise ReelrankError(
            f"Executors of {master} must connect back to this driver, which listens on loopback unless told "
            "otherwise. Set SPARK_LOCAL_IP to an address of this machine that they can reach."
        )


def _has_own_jars(settings: Settings) -> bool:
    return bool({"spark.jars", "spark.jars.packages"} & settings.spark_conf.keys())


def _java_options(settings: Settings) -> Sequence[str]:
    options = ["-XX:+UseParallelGC", "-Dderby.stream.error.field=java.lang.System.err"]
    if rows_read(MasterData(settings).manifest().loads) < _SMALL_HOME_ROWS:
        options.append("-XX:TieredStopAtLevel=1")  # a short job ends before the optimising compiler has paid for itself
    else:
        options += _OPTIMISE_ONLY_PER_ROW_CODE
    return options


def _metastore_conf(settings: Settings) -> dict[str, str]:
    conf = {"spark.sql.catalogImplementation": "hive"}
    if settings.metastore.startswith("thrift://"):
        return conf | {"spark.hadoop.hive.metastore.uris": settings.metastore}
    if settings.metastore == EMBEDDED:
        url = f"jdbc:derby:{Home(settings.home).hive / 'metastore'}"
    else:
        url = settings.metastore
        client = resolve_jars("derby-client", [Artifact(f"org.apache.derby:derbyclient:{DERBY_VERSION}", ("*:*",))])
        conf["spark.driver.extraClassPath"] = os.pathsep.join(map(str, client))
        conf["spark.hadoop.javax.jdo.option.ConnectionDriverName"] = "org.apache.derby.jdbc.ClientDriver"
    return conf | {"spark.hadoop.javax.jdo.option.ConnectionURL": f"{url};create=true"}
