"""One set of settings, spelled for the two Kafka clients: librdkafka and the Java one inside Spark."""

from typing import Any

from reelrank.domain.errors import ReelrankError
from reelrank.settings import KafkaSettings
from reelrank.system.network import parse_address

_LOGIN_MODULES = {"PLAIN": "plain.PlainLoginModule", "SCRAM": "scram.ScramLoginModule"}


class KafkaOptions:
    def __init__(self, servers: str, topic: str, settings: KafkaSettings, *, is_own_topic: bool = True) -> None:
        first, *others = (url.strip() for url in servers.split(","))
        urls = [first, *(url if "://" in url else f"kafka://{url}" for url in others)]
        self.servers = [str(parse_address("log", url, "kafka", 9092)) for url in urls]
        self.topic = topic
        self.is_own_topic = is_own_topic
        self.layout = {"num_partitions": settings.kafka_partitions, "replication_factor": settings.kafka_replicas or -1}
        self._settings = settings
        self._uses_sasl = settings.kafka_security_protocol.startswith("SASL")
        self._password = settings.kafka_password.get_secret_value() if settings.kafka_password else ""
        if self._uses_sasl and not (settings.kafka_username and self._password):
            raise ReelrankError("SASL needs REELRANK_KAFKA_USERNAME and REELRANK_KAFKA_PASSWORD.")
        if bool(settings.kafka_cert_file) != bool(settings.kafka_key_file):
            raise ReelrankError("A client certificate needs both REELRANK_KAFKA_CERT_FILE and REELRANK_KAFKA_KEY_FILE.")

    def for_python(self) -> dict[str, Any]:
        settings = self._settings
        options = {
            "bootstrap.servers": ",".join(self.servers),
            "client.id": "reelrank",
            "security.protocol": settings.kafka_security_protocol,
            "allow.auto.create.topics": False,  # the broker's defaults would expire records after a week
            "reconnect.backoff.max.ms": 1000,
            "log_level": 0,  # it would write each attempt to connect to stderr
        }
        files = {"ca": settings.kafka_ca_file, "certificate": settings.kafka_cert_file, "key": settings.kafka_key_file}
        options |= {f"ssl.{name}.location": str(path) for name, path in files.items() if path}
        if self._uses_sasl:
            options["sasl.mechanism"] = settings.kafka_sasl_mechanism
            options |= {"sasl.username": settings.kafka_username, "sasl.password": self._password}
        return options

    def for_java(self) -> dict[str, str]:
        """Certificates go as text, so executors need no copy of the files."""
        settings = self._settings
        options = {"bootstrap.servers": ",".join(self.servers), "security.protocol": settings.kafka_security_protocol}
        if settings.kafka_ca_file:
            options |= {"ssl.truststore.type": "PEM", "ssl.truststore.certificates": settings.kafka_ca_file.read_text()}
        if settings.kafka_cert_file and settings.kafka_key_file:
            options["ssl.keystore.type"] = "PEM"
            options["ssl.keystore.certificate.chain"] = settings.kafka_cert_file.read_text()
            options["ssl.keystore.key"] = settings.kafka_key_file.read_text()
        if self._uses_sasl:
            module = _LOGIN_MODULES[settings.kafka_sasl_mechanism.partition("-")[0]]
            login = f"username={_quoted(settings.kafka_username or '')} password={_quoted(self._password)}"
            options["sasl.mechanism"] = settings.kafka_sasl_mechanism
            options["sasl.jaas.config"] = f"org.apache.kafka.common.security.{module} required {login};"
        return options


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
