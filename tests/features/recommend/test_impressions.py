import subprocess
import sys
from contextlib import closing
from datetime import date

import pytest
from reelrank.eventlog.connect import open_served_log

from reelrank.app import load_settings
from reelrank.domain.times import DAY_MS
from reelrank.eventlog.base import Message
from reelrank.features.recommend import impression_archive, impressions
from reelrank.features.recommend.impression_archive import ServedFiles
from reelrank.features.recommend.impressions import Impression, ImpressionLog, decode_impression
from tests.features.experiments.helpers import log_lists
from tests.support.waiting import wait_until

FIRST, SECOND = date(1970, 1, 1), date(1970, 1, 2)


def a_list(user, time_ms=0):
    return Impression(user, time_ms, "als-1", ["1", "2"], "test", "als-1", latency_ms=1.5)


def logged(settings):
    with closing(open_served_log(settings)) as log:
        extent = log.extent()
        return [decode_impression(record.payload) for chunk in log.read(extent.start, extent.end) for record in chunk]


def files_on_disk(settings):
    return list((settings.home / "master" / "served").rglob("*.orc"))


def test_lists_reach_a_log_of_their_own(either_site):
    recorder, lists = ImpressionLog(either_site.settings), {user: a_list(user) for user in "abc"}
    for one in a_list("lone \ud800"), *lists.values():
        recorder.record(one)
    wait_until(lambda: {one.user_id: one for one in logged(either_site.settings)} == lists, "the lists")
    assert recorder.dropped == 1
    assert sum(either_site.log.extent().end.values()) == 0
    impression_archive.archive_served(either_site.settings)
    assert impression_archive.served_days(either_site.settings) == {FIRST: 3}


def test_lists_wait_for_a_log_that_is_down_and_the_overflow_is_counted(settings, monkeypatch, caplog):
    monkeypatch.setattr(impressions, "MAX_WAITING", 2)
    recorder = ImpressionLog(settings)
    (obstacle := settings.home / "log").touch()
    try:
        for user in "abc":
            recorder.record(a_list(user))
        wait_until(lambda: "1 dropped, 2 waiting" in caplog.text, "the warning")
    finally:
        obstacle.unlink()
    wait_until(lambda: logged(settings) == [a_list("a"), a_list("b")], "the lists")


def test_a_process_that_exits_writes_its_lists_first(settings):
    script = (
        "import sys; from reelrank.features.recommend.impressions import *; "
        "ServedLog(Settings(home=sys.argv[1])).record(ServedList('last', 0, 'als-1', []))"
    )
    subprocess.run([sys.executable, "-c", script, settings.home], check=True)
    assert [one.user_id for one in logged(settings)] == ["last"]


def test_each_list_is_archived_once_although_a_job_died(settings, monkeypatch):
    log_lists(settings, [a_list("a", DAY_MS - 1), a_list("a", DAY_MS)])
    with closing(open_served_log(settings)) as log:
        log.append([Message(b"x", junk) for junk in (b"\xff", b"{}", b'{"user_id":"a","time_ms":-1}')])
    with monkeypatch.context() as patch:
        patch.setattr(ServedFiles, "commit", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            impression_archive.archive_served(settings)
    for _ in range(2):
        position = impression_archive.archive_served(settings)
    assert impression_archive.served_days(settings) == {FIRST: 1, SECOND: 1}
    assert impression_archive.archived_offsets(settings) == {position.log_id: {0: 5}}
    assert (ServedFiles(settings).index().malformed, len(files_on_disk(settings))) == (3, 2)


def test_a_new_log_is_read_from_its_start(settings):
    for user in "ab":
        log_lists(settings, [a_list(user)])
        impression_archive.archive_served(settings)
        (settings.home / "log" / "served.sqlite").unlink()
    assert impression_archive.served_days(settings) == {FIRST: 2}


def test_files_are_merged_and_a_user_is_exported_and_erased_from_all_of_them(settings):
    for time_ms in range(12):
        log_lists(settings, [a_list("a", time_ms), a_list("b", time_ms)])
        impression_archive.archive_served(settings)
    assert len(ServedFiles(settings).index().days["1970-01-01"]) <= impression_archive.MAX_SMALL_FILES
    assert [Impression(**row) for row in impression_archive.export_served(settings, "a")] == [
        a_list("a", n) for n in range(12)
    ]
    assert impression_archive.erase_served(settings, "a") == 12
    users = [ServedFiles(settings).rows("1970-01-01", path.name)["user_id"] for path in files_on_disk(settings)]
    assert [user for column in users for user in column.to_pylist()] == ["b"] * 12


def test_spark_reads_the_days_that_were_kept(spark, tmp_path):
    settings = load_settings(home=tmp_path / "my [home] 100%")
    assert impression_archive.read_served(spark, settings).columns[:4] == ["user_id", "time_ms", "model", "movie_ids"]
    log_lists(settings, [a_list("a", day * DAY_MS) for day in range(3)])
    impression_archive.archive_served(settings)
    assert impression_archive.delete_served_before(settings, SECOND) == 1
    rows = impression_archive.read_served(spark, settings, FIRST, SECOND).collect()
    assert [Impression(**row.asDict()) for row in rows] == [a_list("a", DAY_MS)]
    assert len(files_on_disk(settings)) == 2
