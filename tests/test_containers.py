"""What can be checked of the containers without Docker."""

import os
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

from reelrank.ops.services.hbase import HBase
from tests.support.processes import is_alive
from tests.support.waiting import wait_until

START = Path(__file__).parent.parent / "docker" / "hbase" / "start"


def test_the_image_of_hbase_is_as_patient_with_zookeeper_as_the_local_one(runtime):
    site = ElementTree.parse(START.with_name("hbase-site.xml"))
    in_image = {entry.findtext("name"): entry.findtext("value") for entry in site.iter("property")}
    local = HBase(runtime, dict.fromkeys(HBase.port_names, 1), {})._properties()
    timeouts = {name: value for name, value in local.items() if "zookeeper" in name and "timeout" in name.lower()}
    assert len(timeouts) == 2
    assert timeouts.items() <= in_image.items()


@pytest.mark.parametrize("ended", ["master", "thrift", "container"])
def test_hbase_and_its_gateway_end_together(tmp_path, ended):
    (hbase := tmp_path / "hbase").write_text('#!/bin/sh\necho $$ > "$1.new"; mv "$1.new" "$1.pid"; exec sleep 60\n')
    hbase.chmod(0o755)
    with subprocess.Popen([START], cwd=tmp_path, env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}) as container:
        wait_until(lambda: len(list(tmp_path.glob("*.pid"))) == 2, "both servers")
        servers = {path.stem: psutil.Process(int(path.read_text())) for path in tmp_path.glob("*.pid")}
        servers[ended].kill() if ended in servers else container.send_signal(signal.SIGTERM)
        assert container.wait(30) == 1
    assert not any(map(is_alive, servers.values()))
