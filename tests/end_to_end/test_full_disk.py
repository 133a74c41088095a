import shutil

import pytest

from reelrank.app import load_settings
from reelrank.system.network import free_port
from tests.data_prep.support import SAMPLES
from tests.support import quick_spark
from tests.support.commands import invoke, invoke_json
from tests.support.disks import fill_disk, small_disk
from tests.support.processes import request, running
from tests.support.site import Site
from tests.support.waiting import wait_until
from tests.webapp.catalogue import MOVIES, VOTES

pytestmark = pytest.mark.cluster


def test_up_on_a_disk_that_fills_during_a_scheduled_batch(tmp_path):
    with small_disk(tmp_path / "disk", 100) as disk:
        quick = {"workers": 1, "buckets": 2, "spark_memory": "1g", "spark_conf": quick_spark.CONF}
        settings = load_settings(home=disk / "home", port=free_port(), audit_every_days=0, **quick)
        invoke(settings, "ingest", SAMPLES / "movielens-csv")
        Site(settings).publish(MOVIES, VOTES)
        site, vote = f"http://127.0.0.1:{settings.port}", {"user_id": "ann", "movie_id": "1", "rating": 4}

        def scheduled():
            return invoke_json(settings, "runs", "list", "--kind", "scheduled")["runs"][0]

        with running(settings, "up", "--now", output_folder=tmp_path) as up:
            up.wait_for_output("Computing the Hive tables")
            filler = fill_disk(disk)
            # Like a program that goes on writing, this takes whatever a job frees.
            wait_until(lambda: fill_disk(disk) and scheduled()["status"] != "running", "the run to end", 240, 0.5)
            wait_until(lambda: fill_disk(disk) and request(f"{site}/api/ratings", vote)[0] == 503, "a refused vote")
            status, health = request(f"{site}/healthz")
            assert (status, health["disk"]) == (503, "full")
            assert "disk is full" in request(f"{site}/dashboard")[1]
            assert "disk is full" in invoke(settings, "status", status=1).stdout
            assert request(f"{site}/movie_ratings?movie_id=1")[0] == 200
            wait_until(lambda: "ALERT: The home's disk is full" in up.output(), "the alert")

            invoke(settings, "tidy")
            assert shutil.disk_usage(disk).free > 1_000_000
            filler.unlink()
            assert request(f"{site}/api/ratings", vote)[0] == 202
            wait_until(lambda: request(f"{site}/api/ratings/ann/1")[0] == 200, "the stream", 240)
            assert request(f"{site}/healthz")[1]["problems"] == []

            run = scheduled()
            assert (run["status"], "disk is full" in run["error"], len(run["error"]) < 400) == ("failed", True, True), (
                run
            )
            assert [one["status"] for one in invoke_json(settings, "runs", "list", "--kind", "batch")["runs"]] == [
                "failed"
            ]
            lines = up.output().splitlines()
            assert [line for line in lines if "Traceback" in line or line.startswith("\tat ")] == []
            assert max(map(lines.count, lines)) < 20  # each job that dies says so once
