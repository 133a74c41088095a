"""The kept home of format 1 is upgraded whatever happens meanwhile. tests/release checks its every answer."""

import itertools
import json
import os
import shutil
import sqlite3
from contextlib import closing
from functools import partial

import pytest

from reelrank.app import create_app, load_settings, open_runtime
from reelrank.batch.audit import audit
from reelrank.batch.rebuild import rebuild
from reelrank.db.database import Database
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import Message
from reelrank.eventlog.embedded import EmbeddedLog
from reelrank.identity import cookie_secret, site_id
from reelrank.serving.catalogue.memory_ranking import RankingQuery
from reelrank.system.files import file_lock
from tests.release.questions import HOMES
from tests.support.checks import whole_ranking
from tests.support.commands import invoke, invoke_json
from tests.support.site import Site


class Crash(BaseException):
    pass


def unpacked(folder):
    shutil.unpack_archive(HOMES / "format-1.tar.xz", folder)
    return folder / "home"


@pytest.fixture
def old(tmp_path):
    return load_settings(home=unpacked(tmp_path))


def shared_state(settings):
    with open_runtime(settings) as runtime:
        return runtime.master.manifest(), runtime.master.erased.read(), site_id(runtime.database)


def test_a_kill_at_any_point_of_the_upgrade_loses_nothing(old, tmp_path, monkeypatch):
    home_id = json.loads((old.home / "home.json").read_text())["id"]
    loads = json.loads((old.home / "master" / "manifest.json").read_text())["loads"]
    secret = (old.home / "web" / "cookie-secret").read_bytes()
    manifest, erased, site = expected = shared_state(old)
    assert ([load.id for load in manifest.loads], site) == ([load["id"] for load in loads], home_id)
    assert erased.time_ms("gone")
    assert create_app(old).config["SECRET_KEY"] == cookie_secret(open_runtime(old).database).read().encode() == secret

    def dying(real):
        def call(*arguments, **options):
            if next(calls) >= survived:
                raise Crash
            return real(*arguments, **options)

        return call

    for survived in itertools.count():
        settings, calls = load_settings(home=unpacked(tmp_path / str(survived))), itertools.count()
        with monkeypatch.context() as patch:
            for owner, name in (os, "replace"), (os, "unlink"), (Database, "transaction"):
                patch.setattr(owner, name, dying(getattr(owner, name)))
            try:
                shared_state(settings)
                break
            except Crash:
                pass
        assert shared_state(settings) == expected
        assert not any((settings.home / name).exists() for name in ("documents", "erased.json", "master/served.json"))
    assert survived > 12


def test_a_home_in_which_the_older_release_is_running_is_left_as_it_is(old):
    with file_lock(old.home / "locks" / "stream"):
        assert "older reelrank is running" in invoke(old, "loads", "list", status=1).stderr
    assert json.loads((old.home / "home.json").read_text())["format"] == 1


def test_a_database_that_holds_another_sites_ratings_takes_none_of_this_homes(old, postgres_settings, tmp_path):
    (tmp_path / "ratings.csv").write_text("userId,movieId,rating,timestamp\nann,1,4,1000\n")
    invoke(postgres_settings.model_copy(update={"home": tmp_path / "other"}), "ingest", tmp_path / "ratings.csv")
    assert "another site's ratings" in invoke(postgres_settings, "loads", "list", status=1).stderr
    assert len(invoke_json(old, "loads", "list")["loads"]) == 2


def move_to_servers(old, settings):
    """As the release would have left them: rows stamped by the clock, and the store marked with the home."""
    with open_runtime(settings.model_copy(update={"home": old.home.with_name("helper")})) as runtime:
        embedded = EmbeddedLog(old.home / "log" / "events.sqlite")
        earlier_id, start, end = embedded.extent()
        payloads = {record.offset: record.payload for chunk in embedded.read(start, end) for record in chunk}
        runtime.log.append([Message(b"k", payloads.get(offset, b"")) for offset in range(end[0])])
        renamed = earlier_id.encode(), runtime.log.extent().log_id.encode()
        home_id = json.loads((old.home / "home.json").read_text())["id"]

        def put(table, rows, hbase):
            with hbase.table(f"{settings.prefix}_{table}").batch(timestamp=now_ms()) as batch:
                for key, value in rows:
                    batch.put(key, {b"d:v": value.replace(*renamed)})

        for path in old.home.glob("store/*.sqlite"):
            with closing(sqlite3.connect(path)) as file:
                names = [name for (name,) in file.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
                runtime.store.create(path.stem, names)
                for name in names:
                    rows = file.execute(f'SELECT key, value FROM "{name}"').fetchall()
                    runtime.store.gateway.call(partial(put, f"{path.stem}_{name}", rows))
        runtime.store.gateway.call(partial(put, "control_state", [(b"writer", f"host old, home {home_id}".encode())]))
    manifest = old.home / "master" / "manifest.json"
    manifest.write_bytes(manifest.read_bytes().replace(*renamed))
    for name in "log", "store":
        shutil.rmtree(old.home / name)


def test_on_kafka_and_hbase_a_batch_replaces_its_store(old, servers, spark):
    move_to_servers(old, settings := servers.site_settings(old, kafka_partitions=1))
    with closing(Site(settings)) as site:
        site.runtime.join_site()
        assert site.generations.needs_rebuild()
        generation = rebuild(spark, site.runtime)
        assert site.store.namespaces() == {"control", generation.id}
        site.send(("new", "1", 0.5))
        site.drain()
        view = site.queries.live()
        assert (view.vote("waiting", "3").rating, view.vote("new", "1").rating) == (4.5, 0.5)
        assert whole_ranking(view, RankingQuery(), 50) == whole_ranking(view, RankingQuery(min_votes=2), 50)
        assert audit(spark, site.runtime.master, site.writer, site.log).differences == []
