"""The demo as a user gets it: in a new environment without extras, from an empty folder."""

import os
import signal
import subprocess
import venv

import pytest

from reelrank.ops.ports import free_port
from tests.support.processes import request, running
from tests.support.waiting import wait_until
from tests.support.wheel import ROOT, build_wheel

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    venv.create(folder := tmp_path_factory.mktemp("environment"), with_pip=True)
    return folder / "bin"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_reelrank_runs_the_demo(source, programs, settings, tmp_path, tmp_path_factory, monkeypatch):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("this copy of the source is no git checkout")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.chdir(tmp_path)
    package = build_wheel(tmp_path_factory.mktemp("build")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    for arguments in ["uninstall", "--yes", "reelrank"], ["install", package]:
        subprocess.run([programs / "pip", "--quiet", *arguments], check=True)

    site = f"http://127.0.0.1:{(port := free_port())}"
    offline = settings.model_copy(update={"data_url": f"http://127.0.0.1:{free_port()}/data.zip", "port": port})
    with running(offline, "demo", program=[programs / "reelrank"]) as demo:
        demo.wait_for_output(f"running at {site}")
        pages = "movie_ratings?title=matrix", "movie_rankings", "for_you", "dashboard", "static/site.css"
        assert [request(f"{site}/{page}")[0] for page in pages] == [200] * len(pages)
        assert request(f"{site}/api/ratings", {"user_id": "me", "movie_id": "1", "rating": 4})[0] == 202
        wait_until(lambda: request(f"{site}/api/users/me/ratings")[1]["results"], "the posted rating", 180)
        os.killpg(demo.process.pid, signal.SIGINT)
        assert demo.process.wait(60) == 0
        assert "Traceback" not in demo.output()
