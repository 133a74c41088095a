"""A standalone Spark master with two workers, on loopback."""

import os
import signal
import subprocess
import sys
import sysconfig
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyspark

from reelrank.system.network import free_port
from tests.support.waiting import wait_until


class SparkCluster(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self._folder, self._port = folder, free_port()
        self._master = self.enter_context(ExitStack())
        self.url = f"spark://127.0.0.1:{self._port}"

    def start(self):
        self.restart_master()
        for name in "first", "second":
            options = "--cores", "1", "--memory", "1g", "--work-dir", str(self._folder / name), self.url
            log = self._folder / f"{name}.log"
            self.enter_context(_daemon(log, "worker.Worker", "Successfully registered", *options))

    def restart_master(self):
        self._master.close()
        log = self._folder / "master.log"
        self._master.enter_context(_daemon(log, "master.Master", "ALIVE", "--port", str(self._port)))


def python_without_the_checkout(folder):
    """An interpreter that has reelrank's dependencies but not reelrank: -S skips the hook of an editable install."""
    script = folder / "python"
    libraries = sysconfig.get_path("purelib")
    script.write_text(f'#!/bin/sh\nPYTHONPATH="$PYTHONPATH:{libraries}" exec "{sys.executable}" -S "$@"\n')
    script.chmod(0o755)
    assert subprocess.run([script, "-c", "import pyarrow"], cwd=folder).returncode == 0
    assert subprocess.run([script, "-c", "import reelrank"], cwd=folder, capture_output=True).returncode == 1
    return script


@contextmanager
def _daemon(log_file, name, ready, *arguments):
    launcher = Path(pyspark.__file__).parent / "bin" / "spark-class"
    command = [launcher, f"org.apache.spark.deploy.{name}", "--host", "127.0.0.1", "--webui-port", str(free_port())]
    variables = {
        "SPARK_HOME": str(launcher.parent.parent),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_DAEMON_JAVA_OPTS": "-XX:TieredStopAtLevel=1 -Dspark.master.rest.enabled=false",
    }
    with log_file.open("w") as log:
        process = subprocess.Popen(
            [*command, *arguments],
            cwd=log_file.parent,
            env=os.environ | variables,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        wait_until(lambda: ready in log_file.read_text(), name)
        yield
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
