import random

import pytest

from reelrank.batch.audit import audit
from reelrank.domain.events import Ban, Edit, Profile
from reelrank.eventlog.base import Message
from reelrank.serving.schema import user_rows
from reelrank.serving.schema.generation import TableName, Tables
from reelrank.serving.write.shard import Shard
from tests.support.films import MOVIES, SEGMENTS, USERS, random_votes
from tests.support.loading import load

FIXED = [("x", "1", 4.0, 1), ("y", "1", 3.0, 1), ("z", "2", 3.0, 1)]


@pytest.fixture
def tables(site, master):
    """A generation built without Spark, so a clean audit is agreement between two separate computations."""
    rng = random.Random(2)
    in_files = FIXED + random_votes(rng, 20)
    load(master, MOVIES, in_files)
    loaded_ms = master.manifest().loads[0].loaded_ms
    generation = site.publish(MOVIES, in_files, last_load=1, loaded_ms=loaded_ms, segments=SEGMENTS)
    site.send(*random_votes(rng, 20))
    site.log.send([Ban(USERS[0], True, 1), Edit("new", {"title": "New", "imdb_id": "tt0000001"}, 1)])
    site.log.send([Profile(user, {"country": "DE", "birth_year": 1990}, 1, 1) for user in USERS])
    site.log.append([Message(b"k", b"not json")])
    site.drain()
    return Tables(site.store, generation)


def test_a_sound_store_passes_while_events_and_files_keep_coming(spark, site, master, tables, monkeypatch):
    load(master, votes=[("not served yet", "1", 1.0, 1)])
    scan_users = user_rows.scan_users

    def scan_after_more_votes(table):
        site.send(("x", "1", 0.5), ("newcomer", "2", 0.5))
        site.drain()
        site.send(("waiting", "1", 0.5))
        return scan_users(table)

    monkeypatch.setattr(user_rows, "scan_users", scan_after_more_votes)
    manifest = master.manifest()
    report = audit(spark, site.runtime.master, site.writer, site.log)
    assert (report.differences, report.events_not_applied) == ([], 1)
    assert report.rows_compared > 50
    assert master.manifest() == manifest


def test_tampering_with_any_table_is_reported(spark, site, tables):
    expected = set()
    for name in set(TableName) - {TableName.STATE, TableName.HISTORY}:
        (changed, _), *others = tables[name].scan()
        tables[name].put({changed: b"[1]", b"extra": b"1"})
        problem = "differs" if name in (TableName.TIMELINES, TableName.BREAKDOWNS) else "[1] should be"
        expected |= {f"{name} {changed.decode()}: {problem}", f"{name} extra: should not be there"}
        if others:
            tables[name].delete([others[0][0]])
            expected.add(f"{name} {others[0][0].decode()}: is missing")
    tables[TableName.HISTORY].put(
        dict([user_rows.live_row(("x", "votes", "1"), 7), user_rows.live_row(("ghost", "votes", "1"), 7)])
        | {b"y:::votes:::packed:::0": b"?"}
    )
    tables[TableName.STATE].delete([b"standing:::2:::1"])
    tables[TableName.HISTORY].delete([b"z:::votes:::packed:::0"])
    expected |= {
        "state standing:::2:::1: is missing",
        "history x:::votes:::: differs",
        "history y:::votes:::: differs",
        "history z:::votes:::: is missing",
        "history ghost:::votes:::: should not be there",
    }

    report = audit(spark, site.runtime.master, site.writer, site.log)
    assert report.difference_count == len(expected)
    assert [start for start in expected if not any(line.startswith(start) for line in report.differences)] == []


def test_what_the_stream_changes_during_the_audit_is_left_out(spark, site, master, tables, monkeypatch, caplog):
    caplog.set_level("INFO")
    settle = Shard.settle

    def vote_first(shard):
        monkeypatch.setattr(Shard, "settle", settle)
        site.send(("newcomer", "1", 0.5))
        site.log.append([Message(b"k", b"not json either")])
        site.drain()

    monkeypatch.setattr(Shard, "settle", vote_first)
    tables[TableName.COUNTS].put({b"2": b"[1]"})
    [difference] = audit(spark, master, site.writer, site.log).differences
    assert difference.startswith("counts 2:")
    assert "Left out 1 movie and 1 user " in caplog.text
