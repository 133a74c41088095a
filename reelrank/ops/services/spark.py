"""A standalone Spark master and its workers."""

from reelrank.domain.errors import Unavailable
from reelrank.ops.services.base import LOOPBACK, Service
from reelrank.ops.submit import spark_home
from reelrank.warehouse.spark.cores import read_cluster

# Each job gets a core of each worker, and they have room for two streams and two other jobs.
_WORKERS, _CORES_OF_A_WORKER = 2, 4


class _SparkDaemon(Service):
    def environment(self) -> dict[str, str]:
        properties = self._properties() | self.overrides
        options = [
            "-XX:+UseSerialGC",
            "-XX:TieredStopAtLevel=1",
            *(f"-D{key}={value}" for key, value in properties.items()),
        ]
        return {
            "SPARK_HOME": str(spark_home()),
            "SPARK_DAEMON_MEMORY": "256m",
            "SPARK_DAEMON_JAVA_OPTS": " ".join(options),
        }

    def _properties(self) -> dict[str, str]:
        return {}

    def _command(self, main_class: str, *arguments: str) -> list[str]:
        port, page_port = (str(self.ports[name]) for name in self.port_names)
        launcher = str(spark_home() / "bin" / "spark-class")
        where = "--host", LOOPBACK, "--port", port, "--webui-port", page_port
        return [launcher, f"org.apache.spark.deploy.{main_class}", *where, *arguments]

    def _master_url(self) -> str:
        return f"spark://{LOOPBACK}:{self.ports['spark_master']}"

    def _page(self) -> str:
        return f"http://{LOOPBACK}:{self.ports['spark_master_page']}"

    def _live_workers(self) -> set[int]:
        """Their ports."""
        if (cluster := read_cluster(self._page())).status != "ALIVE":
            raise Unavailable("spark", f"the master is {cluster.status}")
        return {worker.port for worker in cluster.workers if worker.state == "ALIVE"}


class SparkMaster(_SparkDaemon):
    name = "spark-master"
    port_names = ("spark_master", "spark_master_page")

    def prepare(self) -> dict[str, list[str]]:
        return {self.name: self._command("master.Master")}

    def exports(self) -> dict[str, str]:
        return {"spark_master": self._master_url(), "spark_master_page": self._page()}

    def probe(self) -> None:
        self._live_workers()

    def _properties(self) -> dict[str, str]:
        return {
            "spark.master.rest.enabled": "false",
            "spark.deploy.defaultCores": str(_WORKERS),
            # So that running jobs keep their executors when it is started again.
            "spark.deploy.recoveryMode": "FILESYSTEM",
            "spark.deploy.recoveryDirectory": "recovery",
            "spark.deploy.recoveryTimeout": "15",
        }


class _SparkWorker(_SparkDaemon):
    needs = (SparkMaster.name,)

    def prepare(self) -> dict[str, list[str]]:
        room = "--cores", str(_CORES_OF_A_WORKER), "--memory", f"{2 * _CORES_OF_A_WORKER}g"
        return {self.name: self._command("worker.Worker", *room, "--work-dir", str(self.folder), self._master_url())}

    def probe(self) -> None:
        if self.ports[self.port_names[0]] not in self._live_workers():
            raise Unavailable("spark", "the worker has not joined the master yet")

    def _properties(self) -> dict[str, str]:
        return {"spark.worker.cleanup.enabled": "true", "spark.worker.cleanup.appDataTtl": "3600"}


class FirstWorker(_SparkWorker):
    name = "spark-worker-1"
    port_names = ("spark_worker_1", "spark_worker_1_page")


class SecondWorker(_SparkWorker):
    name = "spark-worker-2"
    port_names = ("spark_worker_2", "spark_worker_2_page")
