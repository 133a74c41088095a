import json
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from reelrank.domain.errors import ReelrankError
from reelrank.ops.services.manager import LocalServices
from reelrank.system.network import free_port, free_ports
from tests.support.servers import kill_services, require_maven


def test_down_leaves_alone_a_process_that_has_inherited_a_recorded_id(runtime):
    services = LocalServices(runtime)
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as stranger:
        (runtime.home.root / "services").mkdir()
        (runtime.home.root / "services" / "state.json").write_text(
            json.dumps({"pids": {"kafka": {"kafka": stranger.pid}}})
        )
        assert services.status()["kafka"].state == "down"
        assert services.down() == []
        assert stranger.poll() is None
        stranger.communicate(b"\n")


@pytest.mark.cluster
def test_a_server_that_exits_is_reported_with_its_log(runtime):
    require_maven()
    services = LocalServices(runtime, {"hbase": {"hbase.master.impl": "no.such.Class"}})
    with pytest.raises(ReelrankError, match=r"hbase exited while starting.*hbase\.log"):
        services.start(["hbase"])
    assert services.status()["hbase"].state == "down"


@pytest.mark.cluster
@pytest.mark.long
def test_hbase_starts_on_java_25(runtime, monkeypatch):
    require_maven()
    if not (java := next(Path("/usr/lib/jvm").glob("*-25-*"), None)):
        pytest.skip("Not tested: HBase on Java 25, which is not installed")
    monkeypatch.setenv("JAVA_HOME", str(java))
    services = LocalServices(runtime)
    try:
        services.start(["hbase"])  # which waits until a table has taken a write
        assert Path(psutil.Process(services.status()["hbase"].pids["hbase"]).exe()).is_relative_to(java.resolve())
    finally:
        kill_services(runtime.home.root)


def test_a_port_is_kept_if_it_is_free_and_replaced_if_not():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        taken, free = busy.getsockname()[1], free_port()
        ports = free_ports({"moved": taken, "kept": free, "new": 0}, set())
    assert ports["kept"] == free
    assert len({taken, 0, *ports.values()}) == 5


@pytest.mark.parametrize(
    ("service", "advice"), [("s3", "conda-forge seaweedfs"), ("postgres", "apt install postgresql")]
)
def test_a_missing_program_is_named_with_how_to_install_it(runtime, monkeypatch, service, advice):
    monkeypatch.setattr("shutil.which", lambda _: None)
    monkeypatch.setattr("reelrank.ops.services.postgres._USUAL_FOLDERS", ())
    with pytest.raises(ReelrankError, match=advice):
        LocalServices(runtime).start([service])
