import subprocess
import sys
from datetime import date
from types import SimpleNamespace

import pytest
from pyarrow import orc

from reelrank.app import open_runtime
from reelrank.db.documents import Document
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.eventlog.base import EventsLost, Message
from reelrank.eventlog.embedded import EmbeddedLog
from reelrank.features.recommend import IMPRESSIONS
from reelrank.features.recommend.impressions import log as impressions
from reelrank.features.recommend.impressions.log import Impression, ImpressionLog
from reelrank.features.recommend.parts import open_archive
from reelrank.warehouse.master.compaction import MOST_SMALL_SEGMENTS
from reelrank.warehouse.master.draft import Draft
from tests.features.recommend.helpers import log_impressions, logged_impressions
from tests.support.commands import invoke
from tests.support.waiting import wait_until

FIRST, SECOND = date(1970, 1, 1), date(1970, 1, 2)


def impression(user, time_ms=0):
    return Impression(user, time_ms, "als-1", ["1", "2"], "test", "als-1", latency_ms=1.5)


def files_on_disk(runtime):
    return list((runtime.home.master / "served").rglob("*.orc"))


def test_impressions_reach_a_log_of_their_own(either_site):
    runtime = either_site.runtime
    log, by_user = ImpressionLog(runtime.topic(IMPRESSIONS)), {user: impression(user) for user in "abc"}
    for one in impression("lone \ud800"), *by_user.values():
        log.record(one)
    wait_until(lambda: {one.user_id: one for one in logged_impressions(runtime)} == by_user, "the impressions")
    assert log.dropped == 1
    assert sum(runtime.log.extent().end.values()) == 0
    assert open_archive(runtime).days() == {FIRST: 3}


def test_impressions_wait_for_a_log_that_is_down_and_the_overflow_is_counted(runtime, monkeypatch, caplog):
    monkeypatch.setattr(impressions, "MAX_WAITING", 2)
    log = ImpressionLog(runtime.topic(IMPRESSIONS))
    (obstacle := runtime.home.log).touch()
    try:
        for user in "abc":
            log.record(impression(user))
        wait_until(lambda: "1 dropped, 2 waiting" in caplog.text, "the warning")
    finally:
        obstacle.unlink()
    wait_until(lambda: logged_impressions(runtime) == [impression("a"), impression("b")], "the impressions")


def test_a_process_that_exits_writes_its_impressions_first(runtime):
    script = (
        "import pathlib, sys; from reelrank.eventlog.embedded import EmbeddedLog; "
        "from reelrank.features.recommend.impressions.log import Impression, ImpressionLog; "
        "ImpressionLog(EmbeddedLog(pathlib.Path(sys.argv[1]))).record(Impression('last', 0, 'als-1', []))"
    )
    subprocess.run([sys.executable, "-c", script, runtime.topic(IMPRESSIONS).path], check=True)
    assert [one.user_id for one in logged_impressions(runtime)] == ["last"]


def test_each_impression_is_archived_once_although_a_job_died(runtime, monkeypatch):
    log = runtime.topic(IMPRESSIONS)
    log_impressions(runtime, [impression("a", DAY_MS - 1), impression("a", DAY_MS)])
    log.append([Message(b"x", junk) for junk in (b"\xff", b"{}", b'{"user_id":"a","time_ms":-1}')])
    with monkeypatch.context() as patch:
        patch.setattr(Draft, "commit", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            open_archive(runtime)
    for _ in range(2):
        archive = open_archive(runtime)
    assert archive.days() == {FIRST: 1, SECOND: 1}
    assert archive.manifest().archived == {log.extent().log_id: {0: 5}}
    assert (
        [load.tallies["served_lists"].rejected for load in archive.manifest().loads],
        len(files_on_disk(runtime)),
    ) == ([3], 1)


def test_a_new_log_is_read_from_its_start(settings):
    for user in "ab":
        with open_runtime(settings) as runtime:
            log_impressions(runtime, [impression(user)])
            archive = open_archive(runtime)
        (settings.home / "log" / "served.sqlite").unlink()
    assert archive.days() == {FIRST: 2}


def test_files_are_merged_and_a_user_is_exported_and_erased_from_all_of_them(runtime):
    for time_ms in range(12):
        log_impressions(runtime, [impression("a", time_ms), impression("b", time_ms)])
        archive = open_archive(runtime)
    assert len(files_on_disk(runtime)) <= MOST_SMALL_SEGMENTS
    assert [Impression(**row) for row in archive.of_user("a")] == [impression("a", n) for n in range(12)]
    assert archive.erase("a") == 12
    users = [orc.read_table(path)["user_id"] for path in files_on_disk(runtime)]
    assert [user for column in users for user in column.to_pylist()] == ["b"] * 12


def test_spark_reads_the_days_that_were_kept(spark, runtime, tmp_path):
    with runtime.with_settings(home=tmp_path / "my [home] 100%") as oddly_named:
        assert open_archive(oddly_named).read(spark).columns[:4] == ["user_id", "time_ms", "model", "movie_ids"]
        log_impressions(oddly_named, [impression("a", day * DAY_MS) for day in range(3)])
        archive = open_archive(oddly_named)
    assert archive.delete_before(SECOND) == 1
    rows = archive.read(spark, FIRST, SECOND).collect()
    assert [Impression(**row.asDict()) for row in rows] == [impression("a", DAY_MS)]
    assert archive.delete_before(date(1970, 1, 4)) == 2
    assert (files_on_disk(oddly_named), archive.manifest().loads) == ([], [])


def test_lost_impressions_stop_the_archive_until_a_batch_accepts_that_but_not_an_erasure(runtime, monkeypatch):
    log_impressions(runtime, [impression(user) for user in "abc"])
    runtime.topic(IMPRESSIONS).trim({0: 1}, now_ms() + 1)
    with pytest.raises(EventsLost, match="1 served list unarchived"):
        open_archive(runtime)
    monkeypatch.setattr(EmbeddedLog, "erase", lambda *_: 0)  # as Kafka cannot
    invoke(runtime.settings, "user", "erase", "b", "--yes")
    monkeypatch.setattr("reelrank.cli.jobs.run_batch", lambda *_, **__: SimpleNamespace(id="g1"))
    invoke(runtime.settings, "batch", "--accept-loss")
    assert [len(open_archive(runtime).of_user(user)) for user in "abc"] == [0, 0, 1]


def test_the_days_of_earlier_formats_become_loads_and_their_replaced_files_go(runtime):
    log_impressions(runtime, [impression("a"), impression("a", 1)])
    [sample] = open_archive(runtime).manifest().loads
    rows = runtime.master.storage.read("served", sample.segment, "part-0.orc")
    with runtime.with_settings(home=runtime.home.root / "old") as old:
        for name in "part-listed.orc", "part-retired.orc":
            old.master.storage.write("served", "1970-01-01", name, rows)
        log_impressions(old, [impression("archived"), impression("b", DAY_MS)])
        index = {"archived": {old.topic(IMPRESSIONS).extent().log_id: {0: 1}}, "retired": {"part-retired.orc": 1}}
        index["days"] = {"1970-01-01": {"part-listed.orc": 2}}
        Document(old.database, "served", dict, {}).update(lambda _: index)
        assert open_archive(old).days() == {FIRST: 2, SECOND: 1}
        assert sorted(path.name for path in files_on_disk(old)) == ["part-0.orc", "part-listed.orc"]
