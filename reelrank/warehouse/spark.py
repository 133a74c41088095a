"""The Spark session of a job."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession

from reelrank.domain.errors import ReelrankError
from reelrank.domain.home import Home
from reelrank.domain.java import find_java_home
from reelrank.domain.settings import Settings
from reelrank.warehouse.master import MasterData

logger = logging.getLogger(__name__)

_MAX_LOG_BYTES = 10 << 20
_SMALL_HOME_ROWS = 3_000_000


@contextmanager
def spark_session(settings: Settings, job: str, *, metastore: bool = False) -> Iterator[SparkSession]:
    """Spark's own output goes to `logs/spark-JOB.log` in the home, and its failures become short messages.

    Open the metastore only under the batch lock: embedded Derby admits one JVM.
    """
    home = Home(settings.home)
    log_file = home.logs / f"spark-{job}.log"
    os.environ["JAVA_HOME"] = str(find_java_home())
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    # PySpark would print each failed query as JSON, beside the message that we give.
    for name in "SQLQueryContextLogger", "DataFrameQueryContextLogger":
        PySparkLogger.getLogger(name).disabled = True
    conf = _base_conf(settings, job) | (_metastore_conf(home) if metastore else {}) | settings.spark_conf

    logger.info("Starting Spark (log: %s)", log_file)
    try:
        with _children_write_to(log_file):
            spark = SparkSession.builder.config(map=dict(conf)).getOrCreate()
        with spark:
            yield spark
    except (PySparkException, Py4JError, ConnectionError) as error:
        with log_file.open("a") as log:
            print(error, file=log)
        raise ReelrankError(f"Spark failed: {summary(error)}\nThe details are in {log_file}.") from error


def summary(error: BaseException) -> str:
    """The line of a Spark error that says what went wrong."""
    lines = [line.strip(" :") for line in str(error).splitlines() if line.strip()] or [type(error).__name__]
    if "Traceback (most recent call last)" in lines:
        return next((line for line in reversed(lines) if "Error: " in line or "Unavailable: " in line), lines[0])[:400]
    return next((line for line in lines if not line.startswith("An error occurred while calling")), lines[0])[:400]


def _base_conf(settings: Settings, job: str) -> dict[str, str]:
    conf = {
        "spark.app.name": f"reelrank {job}",
        "spark.master": settings.spark_master,
        "spark.driver.memory": settings.spark_memory,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.defaultJavaOptions": " ".join(_java_options(settings)),
        "spark.sql.artifact.isolation.enabled": "false",  # one session needs none, and it slows every query
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": f"file://{Home(settings.home).hive}",
        "spark.sql.sources.partitionColumnTypeInference.enabled": "false",
    }
    if settings.spark_master.startswith("local"):
        conf["spark.sql.shuffle.partitions"] = str(2 * (os.cpu_count() or 1))
    return conf


def _java_options(settings: Settings) -> list[str]:
    options = ["-XX:+UseParallelGC", "-Dderby.stream.error.field=java.lang.System.err"]
    loads = MasterData(settings).manifest().loads
    if sum(tally.accepted for load in loads for tally in load.tallies.values()) < _SMALL_HOME_ROWS:
        options.append("-XX:TieredStopAtLevel=1")  # a short job ends before the optimising compiler has paid for itself
    return options


def _metastore_conf(home: Home) -> dict[str, str]:
    home.hive.mkdir(parents=True, exist_ok=True)
    return {
        "spark.sql.catalogImplementation": "hive",
        "spark.hadoop.javax.jdo.option.ConnectionURL": f"jdbc:derby:{home.hive / 'metastore'};create=true",
    }


@contextmanager
def _children_write_to(log_file: Path) -> Iterator[None]:
    """PySpark starts its JVM on our standard output and error, with no way to name others."""
    log_file.parent.mkdir(parents=True, exist_ok=True)
    if log_file.exists() and log_file.stat().st_size > _MAX_LOG_BYTES:
        log_file.replace(log_file.with_suffix(".old.log"))
    originals = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    try:
        with log_file.open("ab") as log:
            for descriptor in originals:
                os.dup2(log.fileno(), descriptor)
        yield
    finally:
        for descriptor, original in originals.items():
            os.dup2(original, descriptor)
            os.close(original)
