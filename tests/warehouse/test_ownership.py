import shutil

import pytest

from reelrank.app import load_settings, open_runtime
from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import now_ms
from reelrank.features.recommend.impressions import Impression, ImpressionLog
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

    open_runtime(second).master.claim(take_over=True)

    assert len(invoke_json(second, "user", "export", "ann")["served_lists"]) == 1
    assert "belongs to another home" in invoke(first, "tidy", status=1).stderr


def test_a_warehouse_is_claimed_before_it_has_files_and_stays_with_a_home_that_moves(tmp_path):
    first, second, moved = (load_settings(home=tmp_path / name, warehouse=str(tmp_path / "shared")) for name in "abc")
    invoke(first, "tidy")
    shutil.move(first.home, moved.home)
    invoke(moved, "tidy")

    with pytest.raises(ReelrankError, match="belongs to another home"):
        open_runtime(second).master.claim()
