"""From settings to Spark's properties."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version

from reelrank.domain.errors import ReelrankError
from reelrank.settings import EMBEDDED, SparkSettings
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


@dataclass(frozen=True)
class SparkSetup:
    settings: SparkSettings
    data: MasterData
    embedded: Sequence[str]  # the parts that are files on this machine

    def with_settings(self, **changes: object) -> "SparkSetup":
        return replace(self, settings=self.settings.model_copy(update=changes))

    def conf(self, job: str) -> dict[str, str]:
        """Only `sql` and `batch` open the metastore, and `batch` leaves the embedded one to `sql`."""
        conf = {
            "spark.app.name": f"{self.data.database} {job}",
            "spark.master": self.settings.spark_master,
            "spark.driver.memory": self.settings.spark_memory,
            "spark.driver.defaultJavaOptions": " ".join(self._java_options()),
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.artifact.isolation.enabled": "false",  # one session needs none, and it slows every query
            "spark.sql.codegen.aggregate.map.twolevel.enabled": "false",  # its first level is too small for our groups
            "spark.sql.requireAllClusterKeysForCoPartition": "false",  # buckets by user serve a join on more too
            "spark.sql.session.timeZone": "UTC",
            "spark.sql.variable.substitute": "false",  # a file's name is text, even if it holds ${env:...}
            "spark.sql.warehouse.dir": f"file://{self.data.home.hive}",
            "spark.sql.sources.partitionColumnTypeInference.enabled": "false",
        }
        if is_local(self.settings.spark_master):
            conf["spark.sql.shuffle.partitions"] = str(2 * (os.cpu_count() or 1))
        if job == "sql" or (job == "batch" and self.settings.metastore != EMBEDDED):
            conf |= self._metastore_conf()
        if job == "batch":
            conf["spark.scheduler.mode"] = "FAIR"  # users' histories are staged beside the queries
            conf["spark.sql.execution.arrow.maxRecordsPerBatch"] = "50000"  # each one touches all the rankings
        if job == "stream":
            conf["spark.cores.max"] = "1"  # it only fetches, and would otherwise hold a standalone cluster for good
        conf |= self.settings.spark_conf
        if job == "stream" and "log" not in self.embedded and self.settings.fetch_kafka_connector:
            own = conf.get("spark.jars", "")
            if not ("spark-sql-kafka" in own + conf.get("spark.jars.packages", "") or is_submitted()):
                conf["spark.jars"] = f"{own},{kafka_connector_jars()}".lstrip(",")
        return conf

    def check_master(self, master: str) -> None:
        if is_local(master):
            return
        if embedded := " and ".join(self.embedded):
            raise ReelrankError(
                f"The Spark master {master} cannot be used with the embedded {embedded}: that is a file on "
                "this machine, which executors cannot reach. Set REELRANK_STORE and REELRANK_LOG, or use local[*]."
            )
        host = master.partition("://")[2].rpartition(":")[0].strip("[]")
        if not is_loopback(host) and "SPARK_LOCAL_IP" not in os.environ and not is_submitted():
            raise ReelrankError(
                f"Executors of {master} must connect back to this driver, which listens on loopback unless told "
                "otherwise. Set SPARK_LOCAL_IP to an address of this machine that they can reach."
            )

    def _java_options(self) -> Sequence[str]:
        options = ["-XX:+UseParallelGC", "-Dderby.stream.error.field=java.lang.System.err"]
        if rows_read(self.data.manifest().loads) < _SMALL_HOME_ROWS:
            # A short job ends before the optimising compiler has paid off. Without it the code cache would shrink.
            options += "-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=240m"
        else:
            options += _OPTIMISE_ONLY_PER_ROW_CODE
        return options

    def _metastore_conf(self) -> dict[str, str]:
        conf = {"spark.sql.catalogImplementation": "hive"}
        if self.settings.metastore.startswith("thrift://"):
            return conf | {"spark.hadoop.hive.metastore.uris": self.settings.metastore}
        if self.settings.metastore == EMBEDDED:
            url = f"jdbc:derby:{self.data.home.hive / 'metastore'}"
        else:
            url = self.settings.metastore
            client = resolve_jars("derby-client", [Artifact(f"org.apache.derby:derbyclient:{DERBY_VERSION}", ("*:*",))])
            conf["spark.driver.extraClassPath"] = os.pathsep.join(map(str, client))
            conf["spark.hadoop.javax.jdo.option.ConnectionDriverName"] = "org.apache.derby.jdbc.ClientDriver"
        return conf | {"spark.hadoop.javax.jdo.option.ConnectionURL": f"{url};create=true"}


def kafka_connector_jars() -> str:
    connector = Artifact(f"org.apache.spark:spark-sql-kafka-0-10_2.13:{version('pyspark')}", _ALREADY_IN_SPARK)
    return ",".join(jar.as_uri() for jar in resolve_jars("spark-kafka", [connector]))


def is_local(master: str) -> bool:
    return master.startswith("local")


def is_submitted() -> bool:
    """Whether spark-submit started this process, in which case its JVM is running already."""
    return "PYSPARK_GATEWAY_PORT" in os.environ
