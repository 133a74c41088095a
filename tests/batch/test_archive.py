import shutil

import pytest

from reelrank.batch.archive import archive_all, archive_log
from reelrank.domain.errors import ReelrankError
from reelrank.domain.scale import HALF_STARS
from reelrank.eventlog.base import EventsLost, Message
from tests.support.commands import invoke_json
from tests.support.films import MOVIES
from tests.support.log_admin import delete_log, trim_log


def archived(master, table, *columns):
    loads = master.manifest().loads
    files = [master.storage.read(table, load.segment, name) for load in loads for name in load.files.get(table, ())]
    return sorted(tuple(row[column] for column in columns) for file in files for row in file.to_pylist())


def test_each_record_is_archived_once_and_accounted_for(site, master):
    site.send(("a", "1", 4.0, 5), ("a", "1", 4.0, 5))
    site.log.append([Message(b"a", b"\xff{")])
    archive_log(master, site.log)
    archive_log(master, site.log)
    site.send(("a", "1", None, 6))
    position = archive_log(master, site.log)

    first, _ = master.manifest().loads
    assert first.tallies["ratings"].summary() == {"read": 3, "accepted": 1, "duplicates": 1, "rejected": 1}
    assert archived(master, "events", "position", "type", "steps", "time_ms") == [(0, 0, 7, 5), (3, 1, None, 6)]
    assert archived(master, "quarantine", "position", "reason", "raw") == [(2, "malformed", "\\xff{")]
    assert position.offsets == site.log.extent().end
    assert master.manifest().scale == HALF_STARS


def test_events_dropped_before_they_were_archived_stop_the_batch_until_the_loss_is_accepted(either_site, master):
    site = either_site
    site.send(("lost", "1", 4.0))
    trim_log(site.settings, site.log.extent().end)
    site.send(("kept", "1", 4.0))
    with pytest.raises(EventsLost, match="--accept-loss"):
        archive_log(master, site.log)
    archive_log(master, site.log, accept_loss=True)
    archive_log(master, site.log)
    assert archived(master, "events", "user_id") == [("kept",)]


def test_a_recreated_log_is_read_from_its_start(either_site, master):
    site = either_site
    site.send(("a", "1", 4.0))
    archive_log(master, site.log)
    delete_log(site.settings)
    site.send(("a", "2", 4.0), ("a", "3", 4.0))
    archive_log(master, site.log)
    assert archived(master, "events", "movie_id") == [("1",), ("2",), ("3",)]


def test_a_log_put_back_from_an_older_copy_is_read_again(site, master, tmp_path):
    site.log.extent()
    site.log.close()
    shutil.copytree(master.home.log, tmp_path / "copy")
    site.send(("a", "1", 4.0), ("a", "2", 4.0))
    archive_log(master, site.log)
    delete_log(site.settings)
    shutil.copytree(tmp_path / "copy", master.home.log)
    site.send(("a", "3", 4.0))
    archive_log(master, site.log)
    assert archived(master, "events", "movie_id") == [("1",), ("2",), ("3",)]


def test_served_events_of_a_log_that_is_gone_are_not_dropped_without_a_word(site, master):
    site.publish(MOVIES)
    site.send(("a", "1", 4.0))
    site.drain()
    delete_log(site.settings)
    with pytest.raises(ReelrankError, match="WOULD BE LOST: 1 "):
        archive_all(master, site.store, [site.log])
    assert archive_all(master, site.store, [site.log], accept_loss=True).log_id == site.log.extent().log_id


def test_a_bad_watch_counts_as_a_watch_in_the_stream_and_in_the_archive(site, master):
    def subjects():
        return sorted(row["subject"] for row in invoke_json(site.settings, "quarantine", "list"))

    site.publish(MOVIES)
    site.log.append([Message(b"a", b'{"type": "watch", "user_id": "a", "movie_id": ""}'), Message(b"a", b"junk")])
    site.drain()
    assert subjects() == ["ratings", "watches"]
    archive_log(master, site.log)
    assert subjects() == ["ratings", "watches"]
    tallies = master.manifest().loads[0].tallies
    assert (tallies["ratings"].rejected, tallies["watches"].rejected) == (1, 1)
