"""The demo as a user gets it: installed in a new environment without extras, and run offline from an empty folder."""

import os
import signal
import subprocess
import venv
from contextlib import contextmanager
from importlib.metadata import distribution

import pytest

from reelrank.system.network import free_port
from tests.support.processes import is_alive, request, running
from tests.support.waiting import wait_until
from tests.support.wheel import ROOT, build_wheel

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """Spark's 400 MB are linked from this environment, so pip finds them installed."""
    venv.create(folder := tmp_path_factory.mktemp("environment"), with_pip=True)
    [libraries], spark = folder.glob("lib/python*/site-packages"), distribution("pyspark")
    for name in "pyspark", f"pyspark-{spark.version}.dist-info":
        (libraries / name).symlink_to(spark.locate_file(name))
    return folder / "bin"


@pytest.fixture
def demo_from(programs, settings, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.chdir(tmp_path)

    @contextmanager
    def demo_from(package):
        for arguments in ["uninstall", "--yes", "reelrank"], ["install", "--no-compile", package]:
            subprocess.run([programs / "pip", "--quiet", *arguments], check=True)
        site = f"http://127.0.0.1:{(port := free_port())}"
        offline = settings.model_copy(update={"data_url": f"http://127.0.0.1:{free_port()}/data.zip", "port": port})
        with running(offline, "demo", program=[programs / "reelrank"]) as demo:
            demo.wait_for_output(f"running at {site}")
            assert "built-in sample" in demo.output()
            yield demo, site
            family = demo.family()
            os.killpg(demo.process.pid, signal.SIGINT)
            assert demo.process.wait(60) == 0
            wait_until(lambda: not any(map(is_alive, family)), "every process to end")
            assert "Traceback" not in demo.output()

    return demo_from


def test_from_a_wheel_it_serves_the_sample_live_and_trains_a_model(demo_from, tmp_path_factory):
    with demo_from(build_wheel(tmp_path_factory.mktemp("build"))) as (demo, site):
        assert "generated" in request(f"{site}/movie_rankings")[1]

        def all_votes():
            return sum(row["count"] for row in request(f"{site}/api/rankings?limit=1000")[1]["results"])

        in_batch = all_votes()
        wait_until(lambda: all_votes() > in_batch, "replayed ratings", 240)
        wait_until(lambda: "trend, " in request(f"{site}/shelves")[1], "the trending shelf")
        [movie] = request(f"{site}/api/movies?q=amelie&limit=1")[1]["results"][:1]
        assert request(f"{site}/api/ratings", {"user_id": "me", "movie_id": movie["movie_id"], "rating": 0.5})[0] == 202
        [vote] = wait_until(lambda: request(f"{site}/api/users/me/ratings")[1]["results"], "the posted rating")
        assert (vote["movie_id"], vote["rating"]) == (movie["movie_id"], 0.5)

        demo.wait_for_output("blend-1 is live", seconds=600)
        wait_until(lambda: request(f"{site}/api/users/1/recommendations")[1]["model"] == "blend-1", "the model")


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this copy of the source is no git checkout")
def test_from_git_it_serves_every_page(demo_from):
    with demo_from(f"git+{ROOT.as_uri()}") as (_, site):
        pages = "movie_ratings?title=matrix", "movie_rankings", "for_you", "me", "dashboard", "static/site.css"
        assert [request(f"{site}/{page}")[0] for page in pages] == [200] * len(pages)
