"""From settings to Spark's properties."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version

from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.settings import DEFAULT_REGION, EMBEDDED, SparkSettings
from reelrank.system.java import Artifact, resolve_jars
from reelrank.system.network import is_loopback
from reelrank.warehouse.master.manifest import rows_read
from reelrank.warehouse.master.master_data import MasterData
from reelrank.warehouse.master.storage import s3_keys
from reelrank.warehouse.spark import python_daemon

# The ones that Spark ships.
DERBY_VERSION = "10.16.1.1"
HADOOP_VERSION = "3.5.0"

MANAGED_FOLDER = "hive"  # of users' own tables, in the home or in the warehouse

_DERBY_LOG = "-Dderby.stream.error.field=java.lang.System.err"
_SMALL_HOME_ROWS = 3_000_000
# At the usual thresholds, a twentieth of these, a third of a job goes to compiling code that is soon done with.
_OPTIMISE_ONLY_PER_ROW_CODE = [
    "-XX:Tier4InvocationThreshold=100000",
    "-XX:Tier4MinInvocationThreshold=12000",
    "-XX:Tier4CompileThreshold=300000",
    "-XX:Tier4BackEdgeThreshold=400000",
]
# By default, every vote would wait two minutes for it.
_NOTICE_A_FROZEN_EXECUTOR = {
    "spark.executor.heartbeatInterval": "3s",
    "spark.network.timeoutInterval": "3s",
    "spark.storage.blockManagerHeartbeatTimeoutMs": "30s",
}
# The driver's keys, and then the places where Arrow looks too. Hadoop's default lacks profiles, SSO and web identity.
_S3_CREDENTIALS = (
    "org.apache.hadoop.fs.s3a.TemporaryAWSCredentialsProvider",
    "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
    "software.amazon.awssdk.auth.credentials.DefaultCredentialsProvider",
)
_ALREADY_IN_SPARK = ("org.apache.hadoop:*", "org.apache.spark:spark-tags_2.13", "org.scala-lang:*", "org.slf4j:*")


@dataclass(frozen=True)
class SparkSetup:
    settings: SparkSettings
    data: MasterData
    embedded: Sequence[str]  # the parts that are files on this machine

    def with_settings(self, **changes: object) -> "SparkSetup":
        return replace(self, settings=self.settings.model_copy(update=changes))

    def app_name(self, job: str) -> str:
        return f"{self.data.hive_database} {job}"

    def conf(self, job: str) -> dict[str, str]:
        """Only `sql` and `metastore` open the metastore. That one follows `batch` in the same JVM, and runs no task."""
        java_options = self._java_options(job)
        conf = {
            "spark.app.name": self.app_name(job),
            "spark.master": self.settings.spark_master,
            "spark.driver.memory": self.settings.spark_memory,
            "spark.driver.defaultJavaOptions": " ".join([*java_options, _DERBY_LOG]),
            "spark.executor.defaultJavaOptions": " ".join(java_options),
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.artifact.isolation.enabled": "false",  # one session needs none, and it slows every query
            "spark.sql.codegen.aggregate.map.twolevel.enabled": "false",  # its first level is too small for our groups
            "spark.sql.execution.replaceHashWithSortAgg": "true",  # these two put the order of `events` to use
            "spark.sql.legacy.bucketedTableScan.outputOrdering": "true",
            "spark.sql.icu.caseMappings.enabled": "false",  # the first `lower` would spend seconds on ICU's tables
            "spark.sql.requireAllClusterKeysForCoPartition": "false",  # buckets by user serve a join on more too
            "spark.sql.session.timeZone": "UTC",
            "spark.sql.variable.substitute": "false",  # a file's name is text, even if it holds ${env:...}
            "spark.sql.warehouse.dir": f"file://{self.data.home.hive}",
            "spark.sql.sources.partitionColumnTypeInference.enabled": "false",
        }
        if is_local(self.settings.spark_master):
            conf["spark.sql.shuffle.partitions"] = str(2 * (os.cpu_count() or 1))
            if not is_submitted():
                conf["spark.python.daemon.module"] = python_daemon.__name__
        if job in ("sql", "metastore"):
            conf |= self._metastore_conf()
        if job in ("sql", "batch") and self.settings.metastore.startswith("jdbc:derby://"):
            client = resolve_jars("derby-client", [Artifact(f"org.apache.derby:derbyclient:{DERBY_VERSION}", ("*:*",))])
            conf["spark.driver.extraClassPath"] = os.pathsep.join(map(str, client))
        if self._is_on_s3 and job != "stream":
            conf |= self._s3_conf()
        if job in ("batch", "audit"):
            conf["spark.scheduler.mode"] = "FAIR"  # votes are counted beside the queries of the catalogue
            conf["spark.sql.execution.arrow.maxRecordsPerBatch"] = "50000"  # each one touches all the rankings
            conf["spark.hadoop.orc.dictionary.key.threshold"] = "0"  # it takes longer than counting, to save little
        if job == "stream":
            conf["spark.cores.max"] = str(self.settings.stream_cores)  # or it would hold a standalone cluster for good
            conf["spark.cleaner.periodicGC.interval"] = "2min"  # only a full collection frees old jobs' broadcasts
            conf["spark.locality.wait"] = "0"  # a shard's task gains nothing by waiting for one executor
            if not is_local(self.settings.spark_master):
                conf |= _NOTICE_A_FROZEN_EXECUTOR
        conf |= self.settings.spark_conf
        if job == "metastore":
            conf["spark.master"] = "local[1]"
        if job == "stream":
            if "log" not in self.embedded and self.settings.fetch_kafka_connector:
                _add_jars(conf, "spark-sql-kafka", kafka_connector_jars)
        elif self._is_on_s3 and self.settings.fetch_s3_connector:
            _add_jars(conf, "hadoop-aws", s3_connector_jars)
        return conf

    def s3_environment(self) -> dict[str, str]:
        """Spark passes these on to Hadoop. As properties, they would show in the list of processes."""
        return s3_keys(self.data.settings)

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

    @property
    def _is_on_s3(self) -> bool:
        return self.data.location.startswith(("s3://", "s3a://"))

    def _s3_conf(self) -> dict[str, str]:
        endpoint, region = self.data.settings.s3_endpoint, self.data.settings.s3_region
        conf = {"aws.credentials.provider": ",".join(_S3_CREDENTIALS)} | ({"endpoint.region": region} if region else {})
        if endpoint:
            conf = {"endpoint": endpoint, "path.style.access": "true", "endpoint.region": DEFAULT_REGION} | conf
        return {f"spark.hadoop.fs.s3a.{name}": value for name, value in conf.items()}

    def _java_options(self, job: str) -> Sequence[str]:
        options = ["-XX:+UseParallelGC"]
        if self._rows() < _SMALL_HOME_ROWS:
            # Few rows pass through the JVM, so the optimising compiler never pays off. The code cache would shrink too.
            options += "-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=240m"
        else:
            # Counting mostly waits for memory, as it looks up millions of groups. Huge pages shorten the wait.
            options += *_OPTIMISE_ONLY_PER_ROW_CODE, "-XX:+UseTransparentHugePages"
            options += ["-XX:NewRatio=9"]  # rows die young; the usual third of the heap costs a gigabyte, for no speed
        return options

    def _rows(self) -> int:
        try:
            return rows_read(self.data.manifest().loads)
        except Unavailable:  # `services up` may be about to start that database
            return 0

    def _metastore_conf(self) -> dict[str, str]:
        conf = {"spark.sql.catalogImplementation": "hive"}
        if self.settings.metastore.startswith("thrift://"):
            # That server makes each database's folder itself, so it must lie where every host can reach it.
            folder = f"{self.data.storage.uri}/{MANAGED_FOLDER}"
            return conf | {
                "spark.hadoop.hive.metastore.uris": self.settings.metastore,
                "spark.sql.warehouse.dir": folder,
            }
        if self.settings.metastore == EMBEDDED:
            url = f"jdbc:derby:{self.data.home.hive / 'metastore'}"
        else:
            url = self.settings.metastore
            conf["spark.hadoop.javax.jdo.option.ConnectionDriverName"] = "org.apache.derby.jdbc.ClientDriver"
        return conf | {"spark.hadoop.javax.jdo.option.ConnectionURL": f"{url};create=true"}


def kafka_connector_jars() -> str:
    connector = Artifact(f"org.apache.spark:spark-sql-kafka-0-10_2.13:{version('pyspark')}", _ALREADY_IN_SPARK)
    return ",".join(jar.as_uri() for jar in resolve_jars("spark-kafka", [connector]))


def s3_connector_jars() -> str:
    """With the few parts of Amazon's SDK that it uses, since each executor would fetch the bundle's 600 MB."""
    connector = Artifact(f"org.apache.hadoop:hadoop-aws:{HADOOP_VERSION}", ("software.amazon.awssdk:bundle",))
    names = "s3", "s3-transfer-manager", "sts", "sso", "ssooidc", "kms", "apache-client", "netty-nio-client"
    sdk = [Artifact(f"software.amazon.awssdk:{name}:2.59.7", ("io.netty:*", "org.slf4j:*")) for name in names]
    return ",".join(jar.as_uri() for jar in resolve_jars("spark-s3", [connector, *sdk]))


def _add_jars(conf: dict[str, str], name: str, jars: Callable[[], str]) -> None:
    """Unless the operator's own jars or packages have it."""
    own = conf.get("spark.jars", "")
    if not (name in own + conf.get("spark.jars.packages", "") or is_submitted()):
        conf["spark.jars"] = f"{own},{jars()}".lstrip(",")


def is_local(master: str) -> bool:
    return master.startswith("local")


def is_submitted() -> bool:
    """Whether spark-submit started this process, in which case its JVM is running already."""
    return "PYSPARK_GATEWAY_PORT" in os.environ
