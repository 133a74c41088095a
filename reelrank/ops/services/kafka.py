"""One Kafka node, as broker and KRaft controller."""

import subprocess
import uuid

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.ops.services.base import LOG4J, LOOPBACK, Service, java_command
from reelrank.system.java import Artifact, resolve_jars

_ARTIFACTS = [Artifact("org.apache.kafka:kafka_2.13:4.1.2"), *LOG4J]

_ONE_NODE = (
    "offsets.topic.replication.factor",
    "transaction.state.log.replication.factor",
    "transaction.state.log.min.isr",
    "share.coordinator.state.topic.replication.factor",
    "share.coordinator.state.topic.min.isr",
)


class Kafka(Service):
    name = "kafka"
    port_names = ("kafka", "kafka_controller")

    def prepare(self) -> dict[str, list[str]]:
        jars = resolve_jars("kafka", _ARTIFACTS)
        config = self.folder / "server.properties"
        config.write_text("".join(f"{name}={value}\n" for name, value in (self._properties() | self.overrides).items()))
        if not (self.folder / "data" / "meta.properties").exists():
            tool = java_command(
                jars, "kafka.tools.StorageTool", "format", "-t", uuid.uuid4().hex[:22], "-c", config.name
            )
            if (result := subprocess.run(tool, cwd=self.folder, capture_output=True, text=True)).returncode:
                raise ReelrankError(f"Kafka could not format {self.folder}: {(result.stderr or result.stdout)[:300]}")
        return {"kafka": java_command(jars, "-Xmx768m", "kafka.Kafka", config.name)}

    def exports(self) -> dict[str, str]:
        return {"log": f"kafka://{self.address}"}

    def probe(self) -> None:
        admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
        try:
            brokers = admin.list_topics(timeout=2).brokers
        except KafkaException as error:
            raise Unavailable("log", error.args[0].str()) from error
        if not brokers:
            raise Unavailable("log", "the broker has not joined its controller yet")

    def _properties(self) -> dict[str, str]:
        controller = f"{LOOPBACK}:{self.ports['kafka_controller']}"
        return dict.fromkeys(_ONE_NODE, "1") | {
            "process.roles": "broker,controller",
            "node.id": "1",
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "log.dirs": "data",
            "log.cleaner.dedupe.buffer.size": str(8 << 20),
            "transaction.state.log.num.partitions": "1",
            "offsets.topic.num.partitions": "1",
        }
