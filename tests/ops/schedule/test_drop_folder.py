import errno
import os
import shutil
import time
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from sqlalchemy import delete, insert

from reelrank.db.tables import documents
from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.ops.schedule import drop_folder, drop_watch
from reelrank.ops.schedule.drop_folder import DropFolder
from reelrank.warehouse.master.draft import Draft
from reelrank.warehouse.master.master_data import MasterData

HEADER = "userId,movieId,rating,timestamp\n"
MOVIES = "movieId,title,genres\n1,Toy Story (1995),Comedy\n"


def ratings(user):
    return f"{HEADER}{user},1,4.0,1000000000\n"


@pytest.fixture
def drop(runtime, monkeypatch):
    monkeypatch.setattr(drop_watch, "SECONDS_BETWEEN_LOOKS", 0)
    return DropFolder(runtime)


def put(drop, name, text, age=3600):
    path = drop.root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    os.utime(path, (time.time() - age,) * 2)
    return path


def files(drop):
    return sorted(str(path.relative_to(drop.root)) for path in drop.root.rglob("*") if path.is_file())


def loaded(master):
    return [Path(source.name).name for load in master.manifest().loads for source in load.sources]


def test_files_folders_and_zips_load_catalogue_first_and_a_bad_one_blocks_none(drop, master):
    put(drop, "a-bad.csv", "nothing,useful\n1,2\n", age=9000)
    put(drop, "b.csv", ratings(1), age=5000)
    put(drop, "c/ratings.csv", ratings(2), age=8000)
    put(drop, "c/.DS_Store", "x", age=8000)
    put(drop, "movies.csv", MOVIES)
    put(drop, "README.txt", HEADER)
    with zipfile.ZipFile(drop.root / "d.zip", "w") as archive:
        archive.writestr("zipped.csv", ratings(3))
    os.utime(drop.root / "d.zip", (time.time() - 100,) * 2)

    report = drop.take()

    assert loaded(master) == ["movies.csv", "ratings.csv", "b.csv", "zipped.csv"]
    assert (report.skipped, list(report.refused)) == (["README.txt"], ["a-bad.csv"])
    assert report.tallies["ratings"].accepted == 3
    assert files(drop) == [
        *(f"done/{name}" for name in ("README.txt", "b.csv", "c/.DS_Store", "c/ratings.csv", "d.zip", "movies.csv")),
        "failed/a-bad.csv",
        "failed/a-bad.csv.reason.txt",
    ]
    assert "nothing,useful" in (drop.root / "failed/a-bad.csv.reason.txt").read_text()
    assert drop.take() == drop_folder.DropReport()


@pytest.mark.parametrize(
    ("sample", "in_order"),
    [("movielens-100k", ["u.item", "u.data"]), ("movielens-1m", ["movies.dat", "ratings.dat", "users.dat"])],
)
def test_a_data_set_may_be_dropped_loose(drop, master, sample, in_order):
    shutil.copytree(Path(__file__).parents[2] / "data_prep/samples" / sample, drop.root, dirs_exist_ok=True)
    names = files(drop)
    for name in names:
        os.utime(drop.root / name, (0, 0))
    assert drop.take().skipped == [name for name in names if name not in in_order]
    assert loaded(master) == in_order
    assert files(drop) == [f"done/{name}" for name in names]


def test_what_is_still_being_written_waits(drop, master, monkeypatch):
    put(drop, "fresh.csv", ratings(1), age=5)
    put(drop, "folder/old.csv", ratings(2))
    put(drop, "folder/more.csv.PART", ratings(3))
    put(drop, "download.csv", "")
    for name in "download.csv.part", "x.tmp", "y.crdownload", ".hidden.csv":
        put(drop, name, ratings(4))
    put(drop, "growing.csv", ratings(5))
    put(drop, "from-a-fast-clock.csv", ratings(6), age=-7200)
    before = files(drop)

    def grow(_):
        put(drop, "growing.csv", ratings(5) + "7,1,3.0,1000000000\n")

    monkeypatch.setattr(drop_watch, "time", SimpleNamespace(time=time.time, sleep=grow))
    report = drop.take()

    assert loaded(master) == report.done == ["from-a-fast-clock.csv"]
    assert set(before) - set(files(drop)) == {"from-a-fast-clock.csv"}
    assert {"fresh.csv", "folder", "growing.csv", "download.csv"} < set(report.waiting)


def test_a_file_replaced_while_it_is_read_stays_for_the_next_run(drop, master, monkeypatch):
    put(drop, "ratings.csv", ratings(1))
    real = drop_folder.recorded_ingest
    with monkeypatch.context() as patch:
        patch.setattr(
            drop_folder, "recorded_ingest", lambda *given: (real(*given), put(drop, "ratings.csv", ratings(22)))[0]
        )
        assert drop.take().waiting == ["ratings.csv"]
    assert drop.take().tallies["ratings"].accepted == 1
    assert len(loaded(master)) == 2


def test_a_name_that_comes_again_overwrites_nothing(drop, master):
    good, bad = [ratings(1), ratings(2), ratings(2)], ["a,b\n", "c,d\n", "e,f\n"]
    for good_text, bad_text in zip(good, bad, strict=True):
        put(drop, "ratings.csv", good_text)
        put(drop, "bad.csv", bad_text)
        drop.take()
    assert sorted(path.read_text() for path in drop.root.glob("done/**/ratings.csv")) == good
    assert sorted(path.read_text() for path in drop.root.glob("failed/**/bad.csv")) == bad
    for path in drop.root.glob("failed/**/bad.csv"):
        assert path.read_text().strip() in path.with_name("bad.csv.reason.txt").read_text()
    assert len(loaded(master)) == 2


@pytest.mark.parametrize("fault", [Unavailable("database", "Busy."), OSError(errno.ENOSPC, "No space left on device")])
def test_a_passing_fault_leaves_the_file_for_the_next_run(drop, master, monkeypatch, fault):
    def fail(*_):
        raise fault

    put(drop, "ratings.csv", ratings(1))
    with monkeypatch.context() as patch:
        patch.setattr(MasterData, "update", fail)
        assert drop.take().left == {"ratings.csv": str(fault)}
    assert (files(drop), loaded(master)) == (["ratings.csv"], [])
    assert drop.take().done == loaded(master) == ["ratings.csv"]


def test_a_damaged_home_is_not_blamed_on_a_file(drop, master):
    master.database.execute(insert(documents).values(name="manifest", version="1", content="{"))
    put(drop, "ratings.csv", ratings(1))
    with pytest.raises(ReelrankError, match="damaged"):
        drop.take()
    assert files(drop) == ["ratings.csv"]


class Crash(BaseException):
    pass


def test_a_crash_at_any_step_neither_loses_a_file_nor_loads_it_twice(drop, master, monkeypatch):
    steps_left = [-1]

    def crashing(owner, name, applies=lambda *_: True):
        real = getattr(owner, name)

        def step():
            steps_left[0] -= 1
            if steps_left[0] == 0:
                raise Crash

        def wrapped(*arguments):
            if not applies(*arguments):
                return real(*arguments)
            step()
            result = real(*arguments)
            step()
            return result

        monkeypatch.setattr(owner, name, wrapped)

    crashing(Draft, "commit")
    crashing(Path, "rename")
    crashing(Path, "write_bytes", lambda path, _: path.name.endswith(".reason.txt"))
    for step in range(1, 100):
        for folder in drop.root, master.home.master:
            shutil.rmtree(folder, ignore_errors=True)
        master.database.execute(delete(documents))
        for name, text in {"movies.csv": MOVIES, "r.csv": ratings(1), "bad.csv": "a,b\n", "README": "Hello"}.items():
            put(drop, name, text)
        steps_left[0] = step
        try:
            drop.take()
            break
        except Crash:
            drop.take()
        finally:
            assert loaded(master) == ["movies.csv", "r.csv"]
            assert files(drop) == [
                *("done/README", "done/movies.csv", "done/r.csv"),
                *("failed/bad.csv", "failed/bad.csv.reason.txt"),
            ]
    assert step == 2 * (2 + 4 + 1) + 1  # before and after two commits, four moves and a note


def test_the_drop_folder_may_not_hold_the_home(runtime):
    with pytest.raises(ReelrankError, match="holds the home"):
        DropFolder(runtime.with_settings(drop_folder=Path("..")))
