"""Real Kafka and HBase, started as `reelrank services up` starts them."""

import json
import os
import shutil
import signal
import uuid
from contextlib import suppress

import pytest
import trustme
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key

from reelrank.app import load_settings, open_runtime
from reelrank.ops.services.manager import LocalServices
from reelrank.system.files import file_lock
from reelrank.system.network import free_ports

IDLE_SECONDS = 2  # after which the gateway closes a socket; its default of 60 would make for a slow test
PASSWORD = 'a "quoted" pa\\ssword;'


def require_program(name, servers):
    if not shutil.which(name):
        report = pytest.fail if os.environ.get("REELRANK_TEST_EVERYTHING") else pytest.skip
        report(f"Not tested: {servers}, since {name} is not on PATH")


def require_maven():
    require_program("mvn", "Kafka, HBase and HiveServer2")


def require_cluster_run(request):
    """For a test that asks for a server while it runs, which collection cannot see."""
    assert "not cluster" not in request.config.option.markexpr, "This test needs a server: mark it `cluster`."


def with_exports(settings, exports, **changes):
    named = {variable.removeprefix("REELRANK_").lower(): value for variable, value in exports.items()}
    return load_settings(**settings.model_dump(exclude_unset=True) | named | changes)


class Servers:
    def __init__(self, exports, secure_kafka):
        self.exports = exports
        self.secure_kafka = secure_kafka  # the settings for a listener that wants a certificate and a password

    def site_settings(self, settings, **changes):
        """With a prefix of its own, so that tests share the servers as sites would."""
        return with_exports(settings, self.exports, **{"prefix": f"site_{uuid.uuid4().hex[:8]}"} | changes)


def shared_servers(home):
    """The first of pytest's workers to ask starts them. They run until `kill_services`."""
    with file_lock(home / "first.lock"):
        if not (state := home / "services" / "state.json").exists():
            _write_certificates(home)
            state.parent.mkdir()
            ports = free_ports(dict.fromkeys(["kafka", "kafka_controller", "secure"], 0), set())
            state.write_text(json.dumps({"ports": ports, "pids": {}}))
        return _started(home, json.loads(state.read_text())["ports"])


def _started(home, ports):
    escaped = PASSWORD.replace("\\", "\\" * 4).replace('"', '\\\\"')  # once for JAAS, once for the properties file
    listeners = {"PLAINTEXT": "kafka", "CONTROLLER": "kafka_controller", "SASL_SSL": "secure"}
    kafka = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "listeners": ",".join(f"{name}://127.0.0.1:{ports[port]}" for name, port in listeners.items()),
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            f'org.apache.kafka.common.security.plain.PlainLoginModule required user_site="{escaped}";'
        ),
        "listener.name.sasl_ssl.ssl.client.auth": "required",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": home / "both.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": home / "ca.pem",
    }
    secure = {
        "log": f"kafka://127.0.0.1:{ports['secure']}",
        "kafka_security_protocol": "SASL_SSL",
        "kafka_username": "site",
        "kafka_password": PASSWORD,
        "kafka_ca_file": home / "ca.pem",
        "kafka_cert_file": home / "cert.pem",
        "kafka_key_file": home / "key.pem",
    }
    hbase = {"hbase.thrift.server.socket.read.timeout": str(IDLE_SECONDS * 1000)}
    with open_runtime(load_settings(home=home), patient=False) as runtime:
        return Servers(LocalServices(runtime, {"kafka": kafka, "hbase": hbase}).start(["kafka", "hbase"]), secure)


def kill_services(home):
    """Nothing here is worth the 20 s of HBase's orderly stop."""
    for pids in json.loads((home / "services" / "state.json").read_text())["pids"].values():
        for pid in pids.values():
            with suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)
    if (link := home / "services" / "postgres" / "files").is_symlink():
        shutil.rmtree(link.resolve(), ignore_errors=True)


def _write_certificates(folder):
    """One identity serves both the broker and its clients. Java reads keys only as PKCS #8."""
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    key = load_pem_private_key(issued.private_key_pem.bytes(), None)
    key_text = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    certificate = issued.cert_chain_pems[0].bytes()
    files = {"ca": authority.cert_pem.bytes(), "cert": certificate, "key": key_text, "both": key_text + certificate}
    for name, content in files.items():
        (folder / f"{name}.pem").write_bytes(content)
