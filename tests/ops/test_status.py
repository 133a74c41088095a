import shutil

from reelrank.system.network import free_port
from tests.data_prep.support import SAMPLES
from tests.support.commands import invoke, invoke_json
from tests.support.films import MOVIES


def test_status_shows_lag_generation_runs_and_disk(either_site):
    site, settings = either_site, either_site.settings
    generation = site.publish(MOVIES)
    invoke(settings, "ingest", SAMPLES / "movielens-csv")
    site.send(("u", "1", 4.0))
    site.drain()
    site.send(("u", "2", 4.0), ("v", "2", 4.0))
    found = invoke_json(settings, "status")
    assert found["parts"] == dict.fromkeys(["master", "store", "log", "database"], "ok")
    assert (found["stream_lag"], found["unarchived_events"]) == (2, 3)
    assert (found["generation"]["id"], found["generation"]["loads_waiting"]) == (generation.id, 1)
    assert (found["last_runs"]["ingest"]["status"], found["disk_bytes"]["master"] > 1000) == ("ok", True)
    assert "Stream lag   2 events" in invoke(settings, "status").stdout


def test_a_part_that_is_down_is_named_and_the_others_are_still_shown(settings, master):
    invoke(settings, "ingest", SAMPLES / "movielens-csv")
    shutil.rmtree(master.home.master / "catalogue")
    down = settings.model_copy(update={"store": f"hbase://127.0.0.1:{free_port()}"})
    parts = invoke_json(down, "status", status=1)["parts"]
    assert ("missing" in parts["master"], "HBase" in parts["store"], parts["log"]) == (True, True, "ok")


def test_status_makes_no_home(settings):
    assert "not a home" in invoke(settings, "status", status=1).stderr
    assert not settings.home.exists()
