"""Standalone HBase (ZooKeeper, master and region server in one JVM) and its Thrift gateway."""

from xml.etree import ElementTree

from reelrank.ops.services.base import LOG4J, LOOPBACK, Service, java_command
from reelrank.serving.store.base import NoSuchTable
from reelrank.system.java import Artifact, resolve_jars

_ARTIFACTS = [
    Artifact("org.apache.hbase:hbase-server:2.6.4-hadoop3", ("org.slf4j:slf4j-reload4j",)),
    # Its own Hadoop, 3.4.2, calls `Subject.getSubject`, which throws from Java 24 on.
    *(
        Artifact(f"org.apache.hadoop:hadoop-{part}:3.4.3", ("org.slf4j:*", "ch.qos.reload4j:*"))
        for part in ("common", "auth")
    ),
    # The gateway is only a client of the server, and runs on the server's jars and not its own.
    Artifact("org.apache.hbase:hbase-thrift:2.6.1", ("*:*",)),
    Artifact("org.apache.thrift:libthrift:0.14.1", ("*:*",)),
    Artifact("org.apache.logging.log4j:log4j-1.2-api:2.25.3"),
    *LOG4J,
]

_OPENED = "java.io java.nio sun.nio.ch java.lang jdk.internal.ref java.lang.reflect java.util java.util.concurrent"
_EXPORTED = (
    "java.base/jdk.internal.misc java.base/sun.net.dns java.base/sun.net.util java.security.jgss/sun.security.krb5"
)
_JAVA_OPTIONS = (
    *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED.split()),
    *(f"--add-exports={package}=ALL-UNNAMED" for package in _EXPORTED.split()),
    "--add-modules=jdk.unsupported",
    "-Dorg.apache.hbase.thirdparty.io.netty.tryReflectionSetAccessible=true",
)


class HBase(Service):
    name = "hbase"
    port_names = ("hbase_thrift", "zookeeper", "hbase_master", "hbase_region_server")
    not_ready = NoSuchTable

    def prepare(self) -> dict[str, list[str]]:
        configuration = ElementTree.Element("configuration")
        for name, value in (self._properties() | self.overrides).items():
            entry = ElementTree.SubElement(configuration, "property")
            ElementTree.SubElement(entry, "name").text = name
            ElementTree.SubElement(entry, "value").text = value
        (conf := self.folder / "conf").mkdir(exist_ok=True)
        ElementTree.ElementTree(configuration).write(conf / "hbase-site.xml")

        java = java_command([conf, *resolve_jars("hbase", _ARTIFACTS)], *_JAVA_OPTIONS)
        gateway = "org.apache.hadoop.hbase.thrift.ThriftServer", "-b", LOOPBACK, "-p", str(self.ports["hbase_thrift"])
        return {
            "hbase": [*java, "-Xmx2g", "org.apache.hadoop.hbase.master.HMaster", "start"],
            "hbase-thrift": [*java, "-Xmx768m", *gateway, "start"],
        }

    def exports(self) -> dict[str, str]:
        return {"store": f"hbase://{self.address}"}

    def probe(self) -> None:
        """The gateway opens its port long before the master can create a table or a region take a write."""
        with self.runtime.with_settings(**self.exports(), prefix="probe") as probe:
            probe.store.create("probe", ["state"])
            probe.store.table("probe", "state").put({b"ready": b"yes"})

    def _properties(self) -> dict[str, str]:
        properties = {
            "cluster.distributed": "false",
            "tmp.dir": str(self.folder / "data"),
            "unsafe.stream.capability.enforce": "false",
            "wal.provider": "filesystem",
            # Each of these would listen on every address.
            "master.info.port": "-1",
            "regionserver.info.port": "-1",
            "thrift.info.port": "-1",
            "master.hostname": "localhost",
            "unsafe.regionserver.hostname": "localhost",
            "master.ipc.address": LOOPBACK,
            "regionserver.ipc.address": LOOPBACK,
            "zookeeper.quorum": LOOPBACK,
            "zookeeper.property.clientPortAddress": LOOPBACK,
            "zookeeper.property.clientPort": str(self.ports["zookeeper"]),
            "master.port": str(self.ports["hbase_master"]),
            "regionserver.port": str(self.ports["hbase_region_server"]),
            # One region server is all there will be, so the master need not wait for others.
            "master.wait.on.regionservers.interval": "100",
            "master.wait.on.regionservers.timeout": "500",
            # The gateway should report an outage in seconds; reelrank does its own retrying.
            "client.retries.number": "6",
        }
        # A laptop that sleeps, or a busy one, outlasts the default of 10 s, and HBase then aborts.
        return {f"hbase.{name}": value for name, value in properties.items()} | {
            "zookeeper.session.timeout.localHBaseCluster": str(24 * 3_600_000),
            "hbase.zookeeper.property.maxSessionTimeout": str(24 * 3_600_000),
        }
