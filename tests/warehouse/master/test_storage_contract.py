"""What a warehouse must do, in a folder and on S3."""

import pickle
from contextlib import nullcontext
from unittest.mock import Mock

import pyarrow as pa
import pytest

from reelrank.app import open_runtime
from reelrank.db.database import Database
from reelrank.domain.errors import Superseded, Unavailable
from reelrank.domain.scale import HALF_STARS
from reelrank.features.recommend.impressions.log import Impression
from reelrank.features.recommend.parts import open_archive
from reelrank.system.home import Home
from reelrank.warehouse.master.draft import Draft, open_draft
from reelrank.warehouse.master.loads import open_load
from reelrank.warehouse.master.master_data import MasterData
from reelrank.warehouse.master.schemas import EVENTS, conform
from reelrank.warehouse.master.storage import Storage, file_path
from reelrank.warehouse.master.user_data import erase_rows
from tests.data_prep.support import stored
from tests.features.recommend.helpers import log_impressions
from tests.support.loading import load

ROWS = pa.table({"user_id": ["ann"], "movie_id": ["1"], "type": [0], "steps": [7], "time_ms": [1], "position": [2]})


class Crash(BaseException):
    pass


@pytest.fixture
def runtime(either_warehouse):
    with open_runtime(either_warehouse) as runtime:
        yield runtime


@pytest.fixture
def lost_locks(monkeypatch):
    monkeypatch.setattr(Database, "lock", lambda *_, **__: nullcontext())


def listed_paths(master):
    loads = master.manifest().loads
    return {file_path("events", one.segment, name) for one in loads for name in one.files.get("events", ())}


def test_files_are_written_listed_read_and_deleted(master):
    storage = pickle.loads(pickle.dumps(master.storage))
    assert (storage.read_text("note"), storage.segments(), storage.paths("events")) == (None, set(), set())
    storage.write_text("note", "é")
    for segment in "a", "b":
        storage.write("events", segment, "rows.orc", ROWS)
    assert (storage.read_text("note"), storage.read("events", "a", "rows.orc")) == ("é", conform(ROWS, EVENTS))
    assert storage.segments() == {"a", "b"}
    for _ in range(2):
        storage.delete_segment("a")
        storage.delete_file("note")
    assert (storage.segments(), storage.paths("events")) == ({"b"}, {"events/segment=b/rows.orc"})
    assert storage.read_text("note") is None


@pytest.mark.parametrize(("call", "has_effect"), [("write", False), ("write", True), ("delete_file", False)])
def test_an_erasure_that_is_killed_while_it_replaces_a_file_loses_nobody_else(master, monkeypatch, call, has_effect):
    load(master, votes=[(user, "1", 4.0, 1) for user in "abcdef"])
    real = getattr(Storage, call)

    def crash(*arguments):
        if has_effect:
            real(*arguments)
        monkeypatch.setattr(Storage, "delete_file", Mock(side_effect=Crash))  # no clean-up either
        raise Crash

    monkeypatch.setattr(Storage, call, crash)
    with pytest.raises(Crash), open_draft(master) as draft:
        erase_rows(draft, "events", "a")
    monkeypatch.undo()
    assert {event["user_id"] for event in stored(master, "events")} >= set("bcdef")
    with open_draft(master) as draft:
        erase_rows(draft, "events", "a")
    assert sorted(event["user_id"] for event in stored(master, "events")) == list("bcdef")
    assert master.storage.paths("events") == listed_paths(master)


def test_a_load_that_lost_its_lock_commits_nothing_and_spares_the_others_files(master, lost_locks, tmp_path):
    with open_load(master, "files") as paused:
        paused.add_events(ROWS)
        load(
            MasterData(Home(tmp_path / "other"), master.database, master.settings, "other"),
            votes=[("bob", "1", 4.0, 1)],
        )
        with pytest.raises(Superseded):
            paused.commit(paused.write(), HALF_STARS)
    assert [event["user_id"] for event in stored(master, "events")] == ["bob"]
    assert master.storage.paths("events") == listed_paths(master)


def test_an_archive_of_impressions_that_lost_its_lock_deletes_nothing_of_anothers(runtime, lost_locks, monkeypatch):
    commit = Draft.commit

    def overtaken(draft, *arguments):
        monkeypatch.setattr(Draft, "commit", commit)
        log_impressions(runtime, [Impression("bob", 1, "als-1", ["1"])])
        open_archive(runtime)
        commit(draft, *arguments)

    log_impressions(runtime, [Impression("ann", 1, "als-1", ["1"])])
    monkeypatch.setattr(Draft, "commit", overtaken)
    with pytest.raises(Superseded):
        open_archive(runtime)
    assert [len(open_archive(runtime).of_user(user)) for user in ("ann", "bob")] == [1, 1]


@pytest.fixture
def folders(runtime, tmp_path):
    """One shared folder in two homes, of which the first has published a folder and a file."""
    first, second = (runtime.with_settings(home=tmp_path / name).master.shared_folder("models") for name in "ab")
    (first.local / "blend-1" / "inner").mkdir(parents=True)
    (first.local / "blend-1" / "inner" / "weights.gz").write_text("weights")
    (first.local / "rates.csv").write_text("rates")
    first.synchronise()
    return first, second


def test_another_home_fetches_what_was_published_and_mends_its_copy(folders):
    first, second = folders
    assert sorted(second.entries()) == ["blend-1", "rates.csv"]
    for _ in range(2):
        copy = second.fetch("blend-1") / "inner" / "weights.gz"
        assert copy.read_text() == "weights"
        copy.write_text("damaged")
    (first.local / "rates.csv").write_text("new rates")
    first.publish("rates.csv")
    assert (second.fetch("rates.csv").read_text(), second.fetch("unknown").exists()) == ("new rates", False)


def test_a_file_that_is_damaged_in_the_warehouse_is_refused(folders, master):
    master.storage.write_text("models/rates.csv", "damaged")
    with pytest.raises(Unavailable, match="damaged"):
        folders[1].fetch("rates.csv")


def test_what_one_home_deletes_the_other_drops_and_does_not_publish_again(folders, master):
    first, second = folders
    for name in second.entries():
        second.delete(name)
    first.synchronise()
    assert (first.entries(), list(first.local.iterdir()), master.storage.paths("models")) == ({}, [], set())
