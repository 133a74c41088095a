import socket

import psutil
import pytest
from click.testing import CliRunner

from reelrank.cli.main import cli
from reelrank.domain.errors import ReelrankError
from reelrank.ops.supervision import KeptRunning
from reelrank.system.home import Home
from reelrank.system.network import free_port
from reelrank.webapp.server import is_answering
from tests.support.processes import is_alive
from tests.support.waiting import wait_until


def test_a_killed_web_app_comes_back_and_leaves_no_worker_behind(runtime):
    serving = runtime.with_settings(port=free_port(), workers=1)
    settings = serving.settings
    with serving.supervisor() as children:
        web = KeptRunning(children, "serve", runtime.alerts)
        wait_until(lambda: is_answering(settings), "the site")
        [server] = [child for child in psutil.Process().children() if is_alive(child) and "serve" in child.cmdline()]
        workers = server.children()
        server.kill()
        wait_until(lambda: web.tick() or (not any(map(is_alive, workers)) and is_answering(settings)), "the site again")
    assert not is_answering(settings)


def test_a_failed_command_raises_its_own_message(runtime):
    with runtime.supervisor() as children, pytest.raises(ReelrankError, match=r"^There is no file or folder absent"):
        children.run("ingest", "absent.csv")


@pytest.mark.parametrize(
    ("variables", "lock", "cause"),
    [
        ({}, "other", "Address already in use"),
        ({}, "up", "`reelrank up` is already running"),
        ({"REELRANK_SCHEDULE": "0 24 * * *"}, "other", "bad hour"),
    ],
)
def test_up_refuses_at_once_what_could_never_work(settings, monkeypatch, variables, lock, cause):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with socket.create_server(("127.0.0.1", 0)) as taken, Home(settings.home).lock(lock):
        arguments = ["--home", str(settings.home), "up", "--port", str(taken.getsockname()[1])]
        result = CliRunner().invoke(cli, arguments, env=variables)
    assert result.exit_code == 1
    assert cause in result.stderr
