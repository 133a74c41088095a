import subprocess
import sys
from datetime import date

import pytest
from pyarrow import orc

from reelrank.app import open_runtime
from reelrank.domain.times import DAY_MS
from reelrank.eventlog.base import Message
from reelrank.features.recommend import IMPRESSIONS, impressions
from reelrank.features.recommend.impression_archive import MAX_SMALL_FILES, ImpressionArchive
from reelrank.features.recommend.impressions import Impression, ImpressionLog
from reelrank.features.recommend.parts import open_archive
from tests.features.recommend.helpers import log_impressions, logged_impressions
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
        "from reelrank.features.recommend.impressions import Impression, ImpressionLog; "
        "ImpressionLog(EmbeddedLog(pathlib.Path(sys.argv[1]))).record(Impression('last', 0, 'als-1', []))"
    )
    subprocess.run([sys.executable, "-c", script, runtime.topic(IMPRESSIONS).path], check=True)
    assert [one.user_id for one in logged_impressions(runtime)] == ["last"]


def test_each_impression_is_archived_once_although_a_job_died(runtime, monkeypatch):
    log = runtime.topic(IMPRESSIONS)
    log_impressions(runtime, [impression("a", DAY_MS - 1), impression("a", DAY_MS)])
    log.append([Message(b"x", junk) for junk in (b"\xff", b"{}", b'{"user_id":"a","time_ms":-1}')])
    with monkeypatch.context() as patch:
        patch.setattr(ImpressionArchive, "_commit", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            open_archive(runtime)
    for _ in range(2):
        archive = open_archive(runtime)
    assert archive.days() == {FIRST: 1, SECOND: 1}
    assert archive.index().archived == {log.extent().log_id: {0: 5}}
    assert (archive.index().malformed, len(files_on_disk(runtime))) == (3, 2)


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
    assert len(archive.index().days["1970-01-01"]) <= MAX_SMALL_FILES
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
    assert len(files_on_disk(oddly_named)) == 2
