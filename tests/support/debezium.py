"""Real Debezium, in a Kafka Connect of one process."""

import subprocess
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from reelrank.ops.services.base import LOG4J, java_command
from reelrank.system.java import Artifact, resolve_jars
from reelrank.system.network import free_port
from tests.support.processes import request
from tests.support.waiting import wait_until

_ARTIFACTS = [
    Artifact("org.apache.kafka:connect-runtime:4.3.1"),
    Artifact("io.debezium:debezium-connector-postgres:3.7.1.Final"),
    *LOG4J,
]
_JSON = "org.apache.kafka.connect.json.JsonConverter"
WITHOUT_SCHEMAS = {f"{part}.converter": _JSON for part in ("key", "value")} | {
    f"{part}.converter.schemas.enable": "false" for part in ("key", "value")
}


def connector(name, database_url, tables, **others):
    """Its topics are NAME.public.TABLE."""
    url = urlsplit(database_url)
    return {
        "name": name,
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "plugin.name": "pgoutput",
        "database.hostname": url.hostname,
        "database.port": url.port,
        "database.user": url.username,
        "database.password": url.password,
        "database.dbname": url.path[1:],
        "topic.prefix": name,
        "slot.name": name,
        "publication.name": name,
        "table.include.list": ",".join(f"public.{table}" for table in tables),
        **others,
    }


@contextmanager
def running_connect(folder, kafka_url, *connectors):
    """Gives the address of its REST API, once that answers."""
    address = f"http://127.0.0.1:{free_port()}"
    worker = {
        "bootstrap.servers": kafka_url.removeprefix("kafka://"),
        "listeners": address,
        "key.converter": _JSON,
        "value.converter": _JSON,
        "offset.storage.file.filename": "offsets",
        "plugin.discovery": "service_load",  # or else it searches every jar
    }
    files = [f"{number}.properties" for number in range(1 + len(connectors))]
    for name, properties in zip(files, [worker, *connectors], strict=True):
        (folder / name).write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
    jars = resolve_jars("debezium", _ARTIFACTS)
    command = java_command(jars, "-Xmx512m", "org.apache.kafka.connect.cli.ConnectStandalone", *files)
    with (folder / "connect.log").open("a") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)

    def is_ready():
        assert process.poll() is None
        with suppress(OSError):
            return request(f"{address}/health")[0] == 200
        return False

    try:
        wait_until(is_ready, "Kafka Connect", 240, pause=0.3)
        yield address
    finally:
        process.kill()
        process.wait()
        print((folder / "connect.log").read_text()[-5000:])  # shown if the test fails
