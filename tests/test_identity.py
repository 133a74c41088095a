import shutil

import pytest

from reelrank.app import load_settings, open_runtime
from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import now_ms
from reelrank.features.recommend.impressions.log import Impression, ImpressionLog
from tests.support.commands import invoke, invoke_json

WRITING = [
    *("tidy", "batch", "batch --take-over", "stream --once", "audit", "train", "evaluate", "export", "enrich"),
    *("hit-rate", "monitor", "runs start", "user export ann", "user erase ann --yes", "loads undo 1 --yes"),
    *("ingest {ratings}", "replay {ratings}", "backup {folder}/copy.tar", "reviews import {folder}"),
    *("models rollback", "experiment start popularity", "experiment stop", "alerts undo 1", "up", "demo"),
]


@pytest.fixture
def homes(tmp_path):
    """Two on one warehouse, in which the first has a load and an archived list."""
    first, second = (load_settings(home=tmp_path / name, warehouse=str(tmp_path / "shared")) for name in "ab")
    (tmp_path / "ratings.csv").write_text("userId,movieId,rating,timestamp\nann,1,4,1000\n")
    invoke(first, "ingest", tmp_path / "ratings.csv")
    served = ImpressionLog(open_runtime(first).topic("served"))
    served.record(Impression("ann", now_ms(), "popularity", ["1"]))
    served.flush()
    invoke(first, "tidy")
    return first, second


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("is_recorded", [True, False], ids=["recorded", "from before owners were recorded"])
def test_a_second_home_changes_nothing(homes, tmp_path, is_recorded):
    first, second = homes
    if not is_recorded:
        (tmp_path / "shared" / "_owner").unlink()
    before = files_in(tmp_path / "shared")

    for command in WRITING:
        words = command.format(ratings=tmp_path / "ratings.csv", folder=tmp_path).split()
        assert "belongs to another home" in invoke(second, *words, status=1).stderr, command

    assert files_in(tmp_path / "shared") == before
    assert len(invoke_json(first, "user", "export", "ann")["served_lists"]) == 1


def test_a_second_home_may_read(homes):
    assert invoke_json(homes[1], "loads", "list") == {"loads": []}


def test_a_restored_home_has_to_take_over_and_then_the_old_one_is_refused(homes, tmp_path):
    first, second = homes
    invoke(first, "backup", tmp_path / "copy.tar")
    assert "--take-over" in invoke(second, "restore", tmp_path / "copy.tar").stdout
    assert "--take-over" in invoke(second, "tidy", status=1).stderr

    open_runtime(second).join_site(may_take=lambda _: True)

    assert len(invoke_json(second, "user", "export", "ann")["served_lists"]) == 1
    assert "belongs to another home" in invoke(first, "tidy", status=1).stderr


def test_a_warehouse_is_claimed_before_it_has_files_and_stays_with_a_home_that_moves(tmp_path):
    first, second, moved = (load_settings(home=tmp_path / name, warehouse=str(tmp_path / "shared")) for name in "abc")
    invoke(first, "tidy")
    shutil.move(first.home, moved.home)
    invoke(moved, "tidy")

    with pytest.raises(ReelrankError, match="belongs to another home"):
        open_runtime(second).join_site()


def test_a_home_that_has_lost_its_database_does_not_take_its_files_for_leftovers(homes, settings, tmp_path):
    invoke(settings, "ingest", tmp_path / "ratings.csv")
    for path in settings.home.glob("reelrank.sqlite*"):
        path.unlink()
    assert "the database that it was filled with" in invoke(settings, "batch", "--take-over", status=1).stderr


@pytest.mark.parametrize("part", ["store", "log"])
def test_with_the_embedded_database_a_second_home_is_refused_the_store_and_the_log(servers, settings, tmp_path, part):
    first = servers.site_settings(settings, **{"log" if part == "store" else "store": "embedded"})
    second = first.model_copy(update={"home": tmp_path / "second"})
    invoke(first, "tidy")
    for command in "tidy", "batch", "serve":
        refusal = invoke(second, command, status=1).stderr
        assert f"The {part} belongs to another home, and the embedded database cannot be shared" in refusal

    open_runtime(second).join_site(may_take=lambda _: True)
    invoke(second, "tidy")
    assert "--take-over" in invoke(first, "tidy", status=1).stderr


def test_a_home_that_shares_the_database_must_share_the_warehouse(postgres_settings, homes, tmp_path):
    invoke(postgres_settings, "ingest", tmp_path / "ratings.csv")
    second = postgres_settings.model_copy(update={"home": tmp_path / "second"})
    assert "has none of the files" in invoke(second, "tidy", status=1).stderr
    assert (
        "belongs to another site"
        in invoke(second.model_copy(update={"warehouse": homes[0].warehouse}), "tidy", status=1).stderr
    )
