"""Spark's HiveServer2, and the metastore that it shares with the batch job."""

import subprocess

from reelrank.domain.errors import Unavailable
from reelrank.ops.services.base import LOOPBACK, Service, java_command
from reelrank.ops.submit import spark_submit_command
from reelrank.system.java import Artifact, resolve_jars
from reelrank.system.network import Address
from reelrank.warehouse import guarded_server
from reelrank.warehouse.hiveserver import query_hiveserver
from reelrank.warehouse.spark_conf import DERBY_VERSION


def _metastore_url(port: int) -> str:
    return f"jdbc:derby://{LOOPBACK}:{port}/metastore"


class Metastore(Service):
    """Derby's network server. Embedded, Derby admits one JVM, and HiveServer2 would shut the batch job out."""

    name = "metastore"
    port_names = ("metastore",)

    def prepare(self) -> dict[str, list[str]]:
        return {"metastore": self._control("start", "-noSecurityManager")}

    def exports(self) -> dict[str, str]:
        return {"metastore": _metastore_url(self.ports["metastore"])}

    def probe(self) -> None:
        if (ping := subprocess.run(self._control("ping"), cwd=self.folder, capture_output=True, text=True)).returncode:
            raise Unavailable("metastore", ping.stdout.strip())

    def _control(self, *arguments: str) -> list[str]:
        jars = resolve_jars("derby", [Artifact(f"org.apache.derby:derbynet:{DERBY_VERSION}")])
        where = "-h", LOOPBACK, "-p", str(self.ports["metastore"])
        return java_command(jars, "-Xmx256m", "org.apache.derby.drda.NetworkServerControl", *arguments, *where)


class HiveServer(Service):
    name = "hiveserver"
    port_names = ("hiveserver",)

    def prepare(self) -> dict[str, list[str]]:
        own = {"metastore": _metastore_url(self.ports["metastore"]), "spark_master": "local[*]", "spark_memory": "2g"}
        conf = self.runtime.spark_setup.with_settings(**own).conf("sql") | {
            "spark.hadoop.hive.server2.thrift.bind.host": LOOPBACK,
            "spark.hadoop.hive.server2.thrift.port": str(self.ports["hiveserver"]),
            "spark.hadoop.hive.server2.enable.doAs": "false",
            # Another JVM rebuilds the tables, so a cached list of their files would go stale.
            "spark.sql.filesourceTableRelationCacheSize": "0",
            "spark.sql.hive.filesourcePartitionFileCacheSize": "0",
        }
        master = self.runtime.master
        server = guarded_server.__file__, master.database, str(master.home.root), master.location
        return {"hiveserver": [*spark_submit_command(conf | self.overrides), *server]}

    def exports(self) -> dict[str, str]:
        return {"hiveserver": f"hive://{self.address}"}

    def probe(self) -> None:
        with query_hiveserver(Address(LOOPBACK, self.ports["hiveserver"]), "default", "SHOW DATABASES") as result:
            list(result.rows)
