"""Sends a job through spark-submit, with this package as its `--py-files`."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pyspark

from reelrank.domain.errors import ReelrankError
from reelrank.runtime import Runtime
from reelrank.settings import environment_for
from reelrank.warehouse.spark.session import spark_environment, spark_log, write_bundle

_ENTRY_POINT = "from reelrank.cli.main import main\n\nmain()\n"


def spark_home() -> Path:
    """SPARK_HOME if it is set, or else the pyspark package, which holds Spark's programs and jars."""
    return Path(os.environ.get("SPARK_HOME") or Path(pyspark.__file__).parent)


def spark_submit_command(conf: dict[str, str]) -> list[str]:
    properties = [argument for name, value in conf.items() for argument in ("--conf", f"{name}={value}")]
    return [str(spark_home() / "bin" / "spark-submit"), *properties]


def submit_job(runtime: Runtime, job: str, arguments: Sequence[str]) -> None:
    log_file = spark_log(runtime.home, job)
    environment = environment_for(runtime.settings) | spark_environment() | runtime.spark_setup.s3_environment()
    with TemporaryDirectory() as folder, log_file.open("a") as log:
        (entry_point := Path(folder, "reelrank_job.py")).write_text(_ENTRY_POINT)
        bundle = write_bundle(Path(folder))
        command = [*spark_submit_command(runtime.spark_setup.conf(job)), "--py-files", str(bundle), str(entry_point)]
        # spark-submit passes all that the job prints to its standard output, and keeps its own log on standard error.
        with subprocess.Popen([*command, job, *arguments], env=environment, stdout=sys.stderr, stderr=log) as process:
            try:
                status = process.wait()
            finally:
                process.terminate()
    if status:
        raise ReelrankError(f"spark-submit ended with status {status}. Its log is {log_file}.")
