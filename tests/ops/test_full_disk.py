"""A home on a small disk of its own, which the tests fill."""

import logging
import shutil
from types import SimpleNamespace

import pytest

from reelrank.app import create_app, load_settings
from reelrank.domain.errors import ReelrankError
from reelrank.feature import Step
from reelrank.features.dashboard.request_counts import RequestCounter, RequestTotals
from reelrank.monitoring.alerts import list_alerts
from reelrank.monitoring.runs import recent_runs, recorded_run
from reelrank.ops.schedule.scheduled_run import scheduled_run
from reelrank.system.logs import QUIET_SECONDS, Repeats
from tests.support.commands import invoke_json
from tests.support.disks import fill_disk, small_disk
from tests.webapp.catalogue import MOVIES, VOTES
from tests.webapp.helpers import rating, words

SPARK_FAILURE = """An error occurred while calling o212.save.
: org.apache.spark.SparkException: Job aborted.
\tat org.apache.spark.sql.execution.datasources.FileFormatWriter$.write(FileFormatWriter.scala:231)
Caused by: java.io.IOException: No space left on device
\tat java.base/java.io.FileOutputStream.writeBytes(Native Method)
"""


@pytest.fixture
def client(settings, site):
    site.publish(MOVIES, VOTES)
    site.runtime.join_site()
    return create_app(settings).test_client()


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "disk", 64) as folder:
        yield folder


@pytest.fixture
def settings(disk):
    return load_settings(home=disk / "home", buckets=2)


def test_health_status_and_the_dashboard_warn_before_it_is_full_and_say_when_it_is(disk, settings, client):
    def told():
        health = client.get("/healthz")
        status = invoke_json(settings, "status", status=int(health.status_code == 503))
        [problem] = [one for one in health.json["problems"] if one["kind"].startswith("disk")] or [None]
        assert status["disk"] == health.json["disk"]
        if problem:
            assert problem["kind"] in [one["kind"] for one in status["problems"]]
            assert problem["message"].partition(":")[0] in words(client.get("/dashboard"))
        return health.status_code, health.json["disk"], client.post("/api/ratings", json=rating()).status_code

    assert told() == (200, "ok", 202)
    fill_disk(disk, leaving=4_000_000)
    assert told() == (200, "low", 202)
    filler = fill_disk(disk)
    assert told() == (503, "full", 503)
    filler.unlink()
    assert told() == (200, "ok", 202)


def test_tidy_frees_space_on_a_full_disk_that_nothing_has_open_and_does_so_again(disk, settings, site):
    for _ in range(2):
        site.publish(MOVIES, VOTES)
    site.stage(MOVIES, VOTES)  # by a batch that then died
    site.runtime.join_site()
    (done := settings.home / "drop" / "done").mkdir(parents=True)
    (done / "old.csv").write_bytes(bytes(20_000_000))
    site.close()
    fill_disk(disk)
    assert invoke_json(settings, "status", status=1)["disk"] == "full"
    assert invoke_json(settings, "tidy")["generations"] == 2
    assert shutil.disk_usage(disk).free > 4_000_000
    fill_disk(disk)
    assert invoke_json(settings.model_copy(update={"keep_dropped_days": 0}), "tidy")["dropped_files"] == 1
    assert shutil.disk_usage(disk).free > 20_000_000
    assert len(site.queries.live().movies(["1"])) == 1


def test_a_run_that_dies_of_it_is_on_record_as_failed_with_a_short_reason(disk, runtime):
    def batch(*_):
        with recorded_run(runtime.database, "batch"):
            fill_disk(disk)
            raise RuntimeError(SPARK_FAILURE)

    runtime.join_site()
    with pytest.raises(ReelrankError, match="failed at batch"):
        scheduled_run(runtime, [Step("batch", batch), Step("next", lambda *_: {})])
    (disk / "filler").unlink()
    failed, scheduled = recent_runs(runtime.database)
    assert (failed.status, scheduled.status) == ("failed", "failed")
    assert failed.details["error"] == "The disk is full: IOException: No space left on device."
    assert [listed.alert.kind for listed in list_alerts(runtime.database)] == ["step_failed"]
    [problem] = [one for one in runtime.health.full().problems if one.kind == "run_failed"]
    assert (failed.details["error"] in problem.message, "reelrank runs start" in problem.remedy) == (True, True)


def test_counting_requests_needs_no_further_room(disk, runtime):
    counter = RequestCounter(runtime.home)
    counter.add("/", "GET", "200", 0)
    fill_disk(disk)
    for number in range(500):
        counter.add(f"/route/{number}", "GET", "503", 0)
    assert RequestTotals(runtime.home).requests.total() == 501


def test_a_lasting_warning_is_logged_rarely_and_without_a_traceback(caplog, monkeypatch):
    now, logger = [0], logging.getLogger("test of repeats")
    monkeypatch.setattr("reelrank.system.logs.time", SimpleNamespace(monotonic=lambda: now[0]))
    logger.addFilter(Repeats())
    for now[0] in range(QUIET_SECONDS + 14):
        logger.warning("A chore failed", exc_info=RuntimeError(SPARK_FAILURE))
    logger.warning("Something else")
    told = ["A chore failed (the disk seems to be full)"] * 2 + ["Something else"]
    assert (caplog.messages, "Traceback" in caplog.text) == (told, False)
