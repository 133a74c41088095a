import json
import signal
import subprocess
import sys

import pytest

from reelrank.data_prep.load.ingest import ingest
from reelrank.data_prep.options import ReadOptions
from reelrank.domain.errors import ReelrankError
from reelrank.domain.scale import HALF_STARS, Scale
from reelrank.warehouse.master.storage import Storage
from tests.data_prep.support import (
    HEADER,
    MOVIELENS,
    SAMPLES,
    columns,
    counts,
    run,
    segments,
    stored,
    votes,
    write,
    zipped,
)

OUT_OF_TEN = HEADER + "1,1,9,100\n1,2,7,100\n1,3,4,100\n"

KILLED_AFTER_FIRST_EVENTS = """
import os, signal, sys
from reelrank.cli.main import main
from reelrank.warehouse.master.storage import Storage

def write(self, table, *arguments, write=Storage.write):
    write(self, table, *arguments)
    if table == "events":
        os.kill(os.getpid(), signal.SIGKILL)

Storage.write = write
main()
"""


@pytest.mark.parametrize(
    ("case", "expected"),
    [("movielens-csv", (15, 14, 1, 0)), ("bad-rows", (18, 10, 0, 8)), ("spreadsheet", (4, 4, 0, 0))],
)
def test_samples_are_accounted_for(master, case, expected):
    printed = json.loads(run(master, SAMPLES / case, "--json").stdout)
    assert printed["ratings"] == dict(zip(["read", "accepted", "duplicates", "rejected"], expected, strict=True))
    assert printed["load"] == master.manifest().loads[0].id
    assert (printed["new"], printed["retitled"], printed["skipped_lines"], printed["unmatched"]) == (True, 0, 0, [])
    assert (len(stored(master, "events")), len(stored(master, "quarantine"))) == (expected[1], expected[3])


def test_ambiguous_dates_store_nothing_until_the_flag_is_given(master):
    refusal = run(master, SAMPLES / "ambiguous-dates")
    assert (refusal.exit_code, master.manifest().loads) == (1, [])
    assert "--date-order" in refusal.stderr
    assert "2 accepted" in run(master, SAMPLES / "ambiguous-dates", "--date-order", "dmy").stdout


@pytest.mark.parametrize("flag", ["--scale", "--encoding", "--format"])
def test_a_bad_flag_is_named(master, flag):
    result = run(master, MOVIELENS, flag, "nonsense")
    assert result.exit_code in (1, 2)
    assert flag.lstrip("-") in result.stderr


def test_the_quarantine_says_where_and_why(master):
    ingest(master, [MOVIELENS / "movies.csv", SAMPLES / "bad-rows"])
    rows = stored(master, "quarantine")
    assert columns(rows, "position", "reason") == [
        (3, "rating_off_scale"),
        (5, "bad_rating"),
        (7, "bad_rating"),
        (9, "bad_time"),
        (11, "rating_off_scale"),
        (13, "bad_user_id"),
        (15, "time_in_future"),
        (19, "malformed"),
    ]
    assert columns(rows, "load", "source", "raw")[0] == (1, 1, "2,1,7.0,1600000000")
    assert master.manifest().scale == HALF_STARS


def test_ingesting_twice_changes_nothing(master):
    ingest(master, [MOVIELENS])
    before = {path: path.stat().st_ctime_ns for path in master.home.master.rglob("*")}
    again = ingest(master, [MOVIELENS])
    assert (again.load, counts(again), counts(again, "movies")) == (None, (15, 0, 15, 0), (10, 0, 10, 0))
    assert {path: path.stat().st_ctime_ns for path in master.home.master.rglob("*")} == before


def test_a_file_named_twice_is_read_once(master):
    assert counts(ingest(master, [MOVIELENS, MOVIELENS / "ratings.csv"])) == (30, 14, 16, 0)
    assert len(master.manifest().loads[0].sources) == 3


def test_rows_of_an_earlier_load_are_duplicates(master, tmp_path):
    ingest(master, [write(tmp_path / "a.csv", HEADER + "1,1,4,100\n1,2,delete,100\n")])
    later = write(tmp_path / "b.csv", HEADER + "1,1,4.0,100\n1,2,DELETE,100\n1,1,4,100.001\n1,1,5,100\n")
    assert counts(ingest(master, [later])) == (4, 2, 2, 0)


def test_undated_rows_are_dated_now_and_later_rows_later(master, tmp_path):
    first = write(tmp_path / "a.csv", "user,movie,rating\n1,1,5\n1,1,1\n")
    ingest(master, [first, write(tmp_path / "b.csv", "user,movie,rating\n1,1,delete\n1,1,5\n")])
    now = master.manifest().loads[0].loaded_ms
    assert votes(stored(master, "events")) == [("1", "1", steps, now + n) for n, steps in enumerate([9, 1, None, 9])]


def test_a_file_on_another_scale_is_refused_with_the_remedy(master, tmp_path):
    path = write(tmp_path / "ten.csv", OUT_OF_TEN)
    with pytest.raises(ReelrankError, match=r"2 of its 3 rows.*--scale MIN:MAX:STEP"):
        ingest(master, [MOVIELENS / "movies.csv", path])
    assert (master.manifest().loads, master.manifest().scale) == ([], None)
    assert counts(ingest(master, [path], ReadOptions(scale=Scale(1, 10, 1)))) == (3, 3, 0, 0)
    assert counts(ingest(master, [write(tmp_path / "more.csv", HEADER + "2,1,10,100\n")])) == (1, 1, 0, 0)
    with pytest.raises(ReelrankError, match=r"scale is 1:10:1.*--rescale"):
        ingest(master, [MOVIELENS], ReadOptions(scale=HALF_STARS))


def test_only_ratings_set_the_scale(master, tmp_path):
    ingest(master, [MOVIELENS / "movies.csv", write(tmp_path / "ratings.csv", HEADER)])
    assert master.manifest().scale is None


def test_a_zip_and_a_folder_are_alike_and_their_clutter_is_skipped(master, tmp_path):
    clutter = {
        "ml/README.txt": f"Each line is\n{HEADER}and so on",
        "ml/genome-scores.csv": "movieId,tagId,relevance\n1,1,0.5\n",
        "ml/poster.png": b"\x89PNG\0\xff",
        "__MACOSX/ml/._ratings.csv": b"\0\5",
    }
    members = clutter | {f"ml/{path.name}": path.read_bytes() for path in MOVIELENS.iterdir()}
    for name, content in members.items():
        write(tmp_path / "folder" / name, content)
    for path, accepted in (zipped(tmp_path / "ml.zip", members), 14), (tmp_path / "folder", 0):
        report = ingest(master, [path])
        assert sorted(report.skipped) == sorted(f"{path}/{name}" for name in clutter)
        assert counts(report)[:2] == (15, accepted)
    assert counts(ingest(master, [tmp_path / "folder"], ReadOptions(format="movies"))) == (0, 0, 0, 0)


def test_what_cannot_be_read_is_an_error(master, tmp_path):
    whole = zipped(tmp_path / "whole.zip", {"ratings.csv": OUT_OF_TEN}).read_bytes()
    causes = {
        tmp_path / "absent": "no file or folder",
        write(tmp_path / "tags" / "notes.csv", "userId,movieId,note\n"): "no header",
        tmp_path / "tags": "nothing to read",
        write(tmp_path / "failed" / "ratings.csv", "").parent: "is empty",
        write(tmp_path / "cut.zip", whole[:50]): "not a whole zip",
        write(tmp_path / "damaged.zip", whole[:45] + b"\xff\xff" + whole[47:]): "Cannot unpack",
        zipped(tmp_path / "bomb.zip", {"ratings.csv": bytes(20 << 20)}): "zip bomb",
    }
    for path, cause in causes.items():
        with pytest.raises(ReelrankError, match=cause):
            ingest(master, [path])


def test_a_full_disk_leaves_no_part_of_the_load(master, monkeypatch):
    def fail_on_events(self, table, *arguments, write=Storage.write):
        write(self, table, *arguments)
        if table == "events":
            raise OSError("No space left on device")

    monkeypatch.setattr(Storage, "write", fail_on_events)
    assert "No space left" in run(master, MOVIELENS).stderr
    assert (master.manifest().loads, segments(master)) == ([], set())


def test_a_killed_ingest_is_invisible_and_the_next_cleans_up(master):
    command = [sys.executable, "-c", KILLED_AFTER_FIRST_EVENTS, "--home", master.home.root, "ingest", MOVIELENS]
    assert subprocess.run(command, capture_output=True).returncode == -signal.SIGKILL
    assert (master.manifest().loads, len(segments(master))) == ([], 1)
    assert counts(ingest(master, [MOVIELENS])) == (15, 14, 1, 0)
    assert segments(master) == {master.manifest().loads[0].segment}
    assert list(master.home.scratch.glob("*/*")) == []
