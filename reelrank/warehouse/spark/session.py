"""The Spark session of a job."""

import logging
import os
import sys
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import psutil
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession

import reelrank
from reelrank.domain.errors import ReelrankError
from reelrank.system.home import Home
from reelrank.system.java import DEAD_JVM, find_java_home, is_from_dead_jvm
from reelrank.warehouse.spark.conf import SparkSetup, is_local, is_submitted
from reelrank.warehouse.spark.cores import cores_to_keep, usual_page

logger = logging.getLogger(__name__)

_Result = TypeVar("_Result")

_CANCEL_SECONDS = 0.2
_MAX_LOG_BYTES = 10 << 20
_HOLDERS_OF_OTHER_LOCKS = ("batch", "sql", "audit", "stream", "metastore", "parse")
_NEWER_METASTORE = (
    "The metastore is Hive 4.0.1 or later, which Spark's own client cannot talk to. "
    "Set spark.sql.hive.metastore.version and spark.sql.hive.metastore.jars in spark_conf. "
)
_PACKAGE = Path(reelrank.__file__).parent


@contextmanager
def spark_session(setup: SparkSetup, job: str) -> Iterator[SparkSession]:
    """Spark's own output goes to a file, and its failures become short messages.

    Start a job that opens the metastore only under the batch lock: embedded Derby admits one JVM.
    """
    conf = setup.conf(job)
    if is_submitted():
        if job != "metastore":
            del conf["spark.master"]  # spark-submit was told
    else:
        setup.check_master(conf["spark.master"])
        os.environ.update(spark_environment() | setup.s3_environment())
    # PySpark would print each failed query as JSON, beside the message that we give.
    for name in "SQLQueryContextLogger", "DataFrameQueryContextLogger":
        PySparkLogger.getLogger(name).disabled = True

    reading = nullcontext() if job in _HOLDERS_OF_OTHER_LOCKS else setup.data.reader_lock()
    log_file = spark_log(setup.data.home, job)
    logger.info("Starting Spark (log: %s)", log_file)
    try:
        with _children_write_to(log_file), _new_children_killed_if_interrupted():
            spark = SparkSession.builder.config(map=dict(conf)).getOrCreate()
            if cores := _needed_limit(spark, setup):
                spark.stop()
                spark = SparkSession.builder.config(map={**conf, "spark.cores.max": cores}).getOrCreate()
        with spark, reading, TemporaryDirectory() as folder:
            setup.check_master(master := str(spark.sparkContext.master))
            if not is_local(master) and not is_bundled():
                spark.sparkContext.addPyFile(str(write_bundle(Path(folder))))
            yield spark
    except (PySparkException, Py4JError, ConnectionError) as error:
        with log_file.open("a") as log:
            print(error, file=log)
        advice = _NEWER_METASTORE if "Invalid method name: 'get_table" in str(error) else ""
        cause = DEAD_JVM if is_from_dead_jvm(error) else f"Spark failed: {summary(error)}"
        raise ReelrankError(f"{cause}\n{advice}The details are in {log_file}.") from error


def _needed_limit(spark: SparkSession, setup: SparkSetup) -> int | None:
    """On its cores, so that a stream gets its own. A limit can be given only when a job starts."""
    context, settings = spark.sparkContext, setup.settings
    if not str(context.master).startswith("spark://") or context.getConf().contains("spark.cores.max"):
        return None
    page = settings.spark_master_page or usual_page(str(context.master))
    return cores_to_keep(page, context.applicationId, setup.app_name("stream"), settings.stream_cores)


@contextmanager
def in_background(spark: SparkSession, name: str, work: Callable[[], _Result]) -> Iterator[Future[_Result]]:
    """Runs `work` in a thread, since planning a query keeps only one core busy.

    The block ends once `work` has. If the block fails, `work` is cancelled.
    """

    def run() -> _Result:
        spark.sparkContext.setLocalProperty("spark.scheduler.pool", name)
        spark.sparkContext.addJobTag(name)
        return work()

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run)
        try:
            yield running
            running.result()
        finally:
            while not running.done():  # it may be between two jobs
                spark.sparkContext.cancelJobsWithTag(name)
                wait([running], _CANCEL_SECONDS)


def spark_environment() -> dict[str, str]:
    """The variables that Spark's launcher should see."""
    return {
        "JAVA_HOME": str(find_java_home()),
        "SPARK_LOCAL_IP": os.environ.get("SPARK_LOCAL_IP", "127.0.0.1"),
        "PYSPARK_PYTHON": os.environ.get("PYSPARK_PYTHON", sys.executable),
        "PYSPARK_DRIVER_PYTHON": sys.executable,
    }


def spark_log(home: Home, job: str) -> Path:
    path = home.logs / f"spark-{job}.log"
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists() and path.stat().st_size > _MAX_LOG_BYTES:
        path.replace(path.with_suffix(".old.log"))
    return path


def summary(error: BaseException) -> str:
    """The line of a Spark error that says what went wrong."""
    lines = [line.strip(" :") for line in str(error).splitlines() if line.strip()] or [type(error).__name__]
    if "Traceback (most recent call last)" in lines:
        return next((line for line in reversed(lines) if "Error: " in line or "Unavailable: " in line), lines[0])[:400]
    return next((line for line in lines if not line.startswith("An error occurred while calling")), lines[0])[:400]


@contextmanager
def _children_write_to(log_file: Path) -> Iterator[None]:
    """PySpark starts its JVM on our standard output and error, with no way to name others."""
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


@contextmanager
def _new_children_killed_if_interrupted() -> Iterator[None]:
    """A JVM ends with its Python only once it has started. One that is abandoned before then would run for good."""
    earlier = set(psutil.Process().children(recursive=True))
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        for child in set(psutil.Process().children(recursive=True)) - earlier:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        raise


def is_bundled() -> bool:
    """Whether this process was itself given the package as a zip or a wheel."""
    return _PACKAGE.parent.is_file()


def write_bundle(folder: Path) -> Path:
    path = folder / "reelrank.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as bundle:
        for file in sorted(_PACKAGE.rglob("*")):
            if "__pycache__" not in file.parts:
                bundle.write(file, file.relative_to(_PACKAGE.parent))
    return path
