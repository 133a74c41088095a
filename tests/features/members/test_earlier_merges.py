import tarfile

import pytest

from reelrank.app import load_settings, open_runtime
from reelrank.batch.archive import archive_log
from reelrank.db.job_kinds import RECOVER_MERGES
from reelrank.db.job_queue import JobQueue
from reelrank.domain.times import now_ms
from reelrank.warehouse.master.earlier_merges import recover_merges
from tests.release.questions import HOMES
from tests.support.commands import invoke, invoke_json


def test_the_merge_in_a_home_of_format_2_is_recovered(tmp_path):
    with tarfile.open(HOMES / "format-2.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    settings = load_settings(home=next(tmp_path.rglob("reelrank.sqlite")).parent)
    [visitor] = invoke_json(settings, "user", "export", "ann")["merged_users"]
    assert (visitor["user_id"], bool(visitor["events"])) == ("visitor", True)
    with open_runtime(settings) as runtime:
        assert len(runtime.master.merges.done()) == 1


@pytest.mark.parametrize("is_archived", [False, True])
def test_only_what_is_beyond_doubt_is_recovered(site, is_archived):
    master, now = site.runtime.master, now_ms()
    site.send(*((user, movie, 4.0, 5) for user in ("whole", "half", "twice", "other") for movie in (user, "2" + user)))
    site.send(("new", "whole", 4.0, 5), ("new", "2whole", 4.0, 5), ("new", "half", 4.0, 5), ("new", "other", 3.0, 5))
    site.send(("new", "twice", 4.0, 5), ("rival", "twice", 4.0, 5))
    site.send(*((user, movie, None, now) for user in ("whole", "half") for movie in (user, "2" + user)))
    site.send(("twice", "twice", None, now), ("other", "other", None, now))
    if is_archived:
        archive_log(master, site.log)
    for _ in range(2):
        JobQueue(master.database).ask(RECOVER_MERGES)
        recover_merges(master, site.log)
    assert [(merge.user_id, merge.into_id) for merge in master.merges.done()] == [("whole", "new")]
    invoke(site.settings, "user", "erase", "new", "--yes")
    assert invoke_json(site.settings, "user", "export", "whole")["events"] == []
