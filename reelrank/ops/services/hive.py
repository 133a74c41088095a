"""Spark's HiveServer2, and the metastore that it shares with the jobs."""

import os
import socket
import subprocess
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from reelrank.domain.errors import Unavailable
from reelrank.ops.services.base import LOOPBACK, Service, java_command
from reelrank.ops.services.s3 import S3
from reelrank.ops.submit import spark_submit_command
from reelrank.system.java import Artifact, resolve_jars
from reelrank.system.network import REQUEST_SECONDS, Address
from reelrank.warehouse.master.master_data import MasterData
from reelrank.warehouse.spark.conf import DERBY_VERSION, MANAGED_FOLDER, SparkSetup
from reelrank.warehouse.sql import guarded_server
from reelrank.warehouse.sql.hiveserver import query_hiveserver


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


class _OnSpark(Service):
    """A server that spark-submit starts, on the metastore's database and on the local S3 server if there is one."""

    needs: tuple[str, ...] = (Metastore.name,)

    def environment(self) -> dict[str, str]:
        return self._setup.s3_environment()

    def _conf(self) -> dict[str, str]:
        """The threads that serve clients do not see `spark.jars`."""
        conf = self._setup.conf("sql")
        jars = [url2pathname(urlsplit(jar).path) for jar in conf.get("spark.jars", "").split(",") if jar]
        return conf | {"spark.driver.extraClassPath": os.pathsep.join([conf["spark.driver.extraClassPath"], *jars])}

    @cached_property
    def _setup(self) -> SparkSetup:
        master = self.runtime.master
        if "s3" in self.ports:
            master = MasterData(
                master.home, master.database, S3(self.runtime, self.ports, {}).settings(), master.hive_database
            )
        own = {"metastore": _metastore_url(self.ports["metastore"]), "spark_master": "local[*]", "spark_memory": "2g"}
        return replace(self.runtime.spark_setup, data=master).with_settings(**own)


class ThriftMetastore(_OnSpark):
    name = "thrift-metastore"
    port_names = ("thrift_metastore",)
    needs = (Metastore.name, S3.name)
    not_ready = OSError

    def prepare(self) -> dict[str, list[str]]:
        conf = self._conf() | {
            "spark.driver.memory": "512m",
            "spark.hadoop.hive.metastore.warehouse.dir": f"{self._setup.data.location}/{MANAGED_FOLDER}",
            "spark.hadoop.hive.metastore.schema.verification": "false",
            "spark.hadoop.datanucleus.schema.autoCreateAll": "true",
        }
        script = Path(__file__).with_name("thrift_metastore.py")
        return {
            self.name: [*spark_submit_command(conf | self.overrides), str(script), str(self.ports["thrift_metastore"])]
        }

    def exports(self) -> dict[str, str]:
        return {"metastore": f"thrift://{self.address}"}

    def probe(self) -> None:
        """It opens its port last."""
        socket.create_connection((LOOPBACK, self.ports["thrift_metastore"]), REQUEST_SECONDS).close()


class HiveServer(_OnSpark):
    name = "hiveserver"
    port_names = ("hiveserver",)
    needs = (Metastore.name, ThriftMetastore.name)  # two JVMs must not create the metastore's tables at once

    def prepare(self) -> dict[str, list[str]]:
        master = self._setup.data
        conf = self._conf() | {
            "spark.hadoop.hive.server2.thrift.bind.host": LOOPBACK,
            "spark.hadoop.hive.server2.thrift.port": str(self.ports["hiveserver"]),
            "spark.hadoop.hive.server2.enable.doAs": "false",
            # Another JVM rebuilds the tables, so a cached list of their files would go stale.
            "spark.sql.filesourceTableRelationCacheSize": "0",
            "spark.sql.hive.filesourcePartitionFileCacheSize": "0",
        }
        server = guarded_server.__file__, master.hive_database, str(master.home.root), master.location
        return {"hiveserver": [*spark_submit_command(conf | self.overrides), *server]}

    def exports(self) -> dict[str, str]:
        return {"hiveserver": f"hive://{self.address}"}

    def probe(self) -> None:
        with query_hiveserver(Address(LOOPBACK, self.ports["hiveserver"]), "default", "SHOW DATABASES") as result:
            list(result.rows)
