import io
import itertools
import json
import subprocess
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from reelrank.app import create_app, load_settings, open_runtime
from reelrank.batch.audit import audit
from reelrank.batch.rebuild import rebuild
from tests.data_prep.support import stored
from tests.support.commands import invoke, invoke_json
from tests.support.films import MOVIES
from tests.support.loading import load
from tests.support.site import Site
from tests.support.waiting import wait_until


@pytest.fixture
def backup(settings, master, tmp_path):
    load(master, MOVIES, [("u", "1", 4.0, 1)])
    invoke(settings, "backup", tmp_path / "home.tar")
    return tmp_path / "home.tar"


@pytest.fixture
def elsewhere(tmp_path):
    return load_settings(home=tmp_path / "another place" / "home")


def test_a_backup_in_the_middle_of_a_stream_holds_all_that_was_acknowledged(spark, site, master, elsewhere, tmp_path):
    load(master, MOVIES)
    site.publish(MOVIES, last_load=1)
    (site.settings.home / "reelrank.toml").write_text("prior_votes = 7\n")
    cookie = create_app(site.settings).config["SESSION_COOKIE_NAME"]
    acknowledged, finished = [], threading.Event()

    def keep_voting():
        for number in itertools.takewhile(lambda _: not finished.is_set(), itertools.count()):
            site.send((f"user {number}", "1", 3.0))
            acknowledged.append(f"user {number}")

    with ThreadPoolExecutor() as pool:
        voting = pool.submit(keep_voting)
        try:
            wait_until(lambda: len(acknowledged) > 20, "some votes")
            before = list(acknowledged)
            invoke(site.settings, "backup", tmp_path / "home.tar.gz")
        finally:
            finished.set()
    voting.result()

    invoke(elsewhere, "restore", tmp_path / "home.tar.gz", "--no-batch")
    with closing(Site(load_settings(home=elsewhere.home))) as restored:
        assert rebuild(spark, restored.runtime).prior.votes == 7
        assert audit(spark, restored.runtime.master, restored.writer, restored.log).differences == []
        assert all(restored.queries.live().vote(user, "1") for user in before)
    assert create_app(elsewhere).config["SESSION_COOKIE_NAME"] == cookie
    assert restored.runtime.home.id != master.home.id


def test_events_that_are_only_in_kafka_are_in_the_backup(remote_site, elsewhere, tmp_path):
    remote_site.send(("u", "1", 4.0))
    invoke(remote_site.settings, "backup", tmp_path / "home.tar")
    invoke(elsewhere, "restore", tmp_path / "home.tar", "--no-batch")
    assert [event["user_id"] for event in stored(open_runtime(elsewhere).master, "events")] == ["u"]


def test_a_backup_says_what_it_leaves_to_other_tools(postgres_settings, tmp_path):
    settings = postgres_settings.model_copy(update={"warehouse": str(tmp_path / "orc")})
    load(open_runtime(settings).master, MOVIES)
    left_out = " ".join(invoke_json(settings, "backup", tmp_path / "home.tar")["left_out"])
    assert ("pg_dump" in left_out, str(tmp_path / "orc") in left_out) == (True, True)


def test_nothing_is_overwritten(settings, backup, elsewhere):
    assert "overwrites nothing" in invoke(settings, "backup", backup, status=1).stderr
    assert "is in use" in invoke(settings, "restore", backup, status=1).stderr
    assert "not a home" in invoke(elsewhere, "backup", backup.with_name("other.tar"), status=1).stderr
    assert backup.stat().st_mode & 0o077 == 0


def with_member(content, name, text):
    changed = io.BytesIO()
    with tarfile.open(fileobj=io.BytesIO(content)) as source, tarfile.open(fileobj=changed, mode="w") as target:
        label, *others = source.getmembers()
        if name != label.name:
            target.addfile(label, source.extractfile(label))
        member = tarfile.TarInfo(name)
        member.size = len(text)
        target.addfile(member, io.BytesIO(text))
        for other in others:
            target.addfile(other, source.extractfile(other))
    return changed.getvalue()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[: len(content) // 2], "not a whole"),
        (lambda content: content[: content.rindex(b"backup.end\0")], "not a whole"),
        (lambda _: b"", "not a whole"),
        (lambda content: with_member(content, "../outside", b"x"), "not a whole"),
        (lambda content: with_member(content, "backup.json", b'{"format":99,"time":"","left_out":[]}'), "Upgrade"),
    ],
)
def test_a_damaged_or_newer_backup_restores_nothing(backup, elsewhere, damage, cause):
    backup.write_bytes(damage(backup.read_bytes()))
    assert cause in invoke(elsewhere, "restore", backup, status=1).stderr
    assert [path for path in elsewhere.home.parent.rglob("*") if path.is_file()] == []


def test_a_restore_that_was_killed_while_it_unpacked_can_be_run_again(backup, elsewhere):
    script = "import os; from reelrank.ops.backup import restore as r; r.sync_to_disk = lambda _: os._exit(9)"
    arguments = f"r.Path({str(backup)!r}), r.Path({str(elsewhere.home)!r})"
    assert subprocess.run([sys.executable, "-c", f"{script}; r.restore({arguments})"]).returncode == 9
    assert list(elsewhere.home.glob(".*"))
    invoke(elsewhere, "restore", backup, "--no-batch")
    assert (len(invoke_json(elsewhere, "loads", "list")["loads"]), list(elsewhere.home.glob(".*"))) == (1, [])


def test_a_restore_that_was_killed_keeps_the_home_shut_until_it_is_run_again(backup, elsewhere):
    (elsewhere.home / "master").mkdir(parents=True)
    (elsewhere.home / "restoring").touch()
    assert "has not finished" in invoke(elsewhere, "loads", "list", status=1).stderr
    invoke(elsewhere, "restore", backup, "--no-batch")
    assert len(json.loads(invoke(elsewhere, "loads", "list", "--json").stdout)["loads"]) == 1
