import random
import sqlite3
from contextlib import closing

import pytest
from pyarrow import orc, parquet

from reelrank.batch.audit import audit
from reelrank.batch.rebuild import delete_replaced_files, rebuild
from reelrank.data_prep.enrichment.cache import Lookup, LookupCache, Outcome
from reelrank.data_prep.load.quarantine import quarantined_rows
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import Message
from reelrank.features.abuse.anomalies import Anomaly, raise_anomaly
from reelrank.features.recommend import IMPRESSIONS
from reelrank.features.recommend.impressions.log import Impression, ImpressionLog
from reelrank.monitoring.exclusions import exclude_alert
from tests.data_prep.support import HEADER, stored, write
from tests.features.reviews.support import KEY, client_for, post
from tests.support.checks import assert_serves
from tests.support.commands import invoke, invoke_json
from tests.support.films import MOVIES, random_votes
from tests.support.loading import load
from tests.support.site import Site

GONE = "zq-forget-me"
THEIR_FILE = f"{HEADER}{GONE},1,5,1000\n{GONE},2,watch,1000\nkept,2,3,1000\n{GONE},3,nine,1000\nkept,3,nine,1000\n"
KEPT = ("kept", "2", 3.0, 1_000_000)


def traces(home, text):
    """The files that hold it: as bytes, or in the rows of a compressed table."""
    found = []
    for path in filter(lambda path: path.is_file(), home.rglob("*")):
        content = path.read_bytes()
        if content[:3] == b"ORC":
            content += str(orc.read_table(path).to_pylist()).encode()
        elif content[:4] == b"PAR1":
            content += str(parquet.ParquetFile(path).read().to_pylist()).encode()
        elif content[:6] == b"SQLite":
            with closing(sqlite3.connect(path)) as connection:
                for (table,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                    content += str(connection.execute(f'SELECT * FROM "{table}"').fetchall()).encode()
        if text.encode() in content:
            found.append(str(path.relative_to(home)))
    return found


def log_impressions(runtime, *user_ids):
    log = ImpressionLog(runtime.topic(IMPRESSIONS))
    for user_id in user_ids:
        log.record(Impression(user_id, now_ms(), "popularity", ["1", "2"]))
    log.flush()


def test_an_erased_user_leaves_no_trace_and_old_data_does_not_bring_them_back(spark, site, master, tmp_path):
    settings, runtime, others = site.settings, site.runtime, random_votes(random.Random(3), 30)
    load(master, MOVIES, others)
    their_file = write(tmp_path / f"{GONE}.csv", THEIR_FILE)
    users = f"userId,age\n{GONE},30\n{GONE},31,extra\nkept,40\n"
    invoke(settings, "ingest", their_file, write(tmp_path / "users.csv", users))
    invoke(settings, "ingest", write(tmp_path / "bad.csv", f"{HEADER}{GONE},1,nine,1\n"), status=1)
    site.publish(MOVIES, [*others, KEPT, (GONE, "1", 5.0, 1_000_000)], last_load=2)
    site.send((GONE, "2", 1.0), (GONE, "1", None))
    site.log.append([Message(b"k", b'{"user_id": "%s", "rating": ' % GONE.encode())])
    site.drain()
    site.send((GONE, "3", 2.0))  # not applied yet
    log_impressions(runtime, GONE, "kept")
    LookupCache(runtime.database).save([Lookup("http:user", "user", GONE, Outcome.FOUND, {"age": 30}, 1, 1)])
    client = client_for(settings, api_key="key")
    post(client, KEY, user_id=GONE, email=f"{GONE}@example.com", photos=[f"https://example.com/{GONE}.jpg"])
    attack = Anomaly("boosting", "1", 1, 2, {GONE: 1, "kept": 2}, "Two accounts", {})
    exclude_alert(runtime.database, *raise_anomaly(runtime.database, runtime.alerts, attack))

    held = invoke_json(settings, "user", "export", GONE)
    assert [(vote["movie_id"], vote["rating"]) for vote in held["ratings"]] == [("2", 1.0), ("3", 2.0)]
    counts = {name: len(held[name]) for name in ("watches", "events", "served_lists", "quarantined", "lookups")}
    assert counts == {"watches": 1, "events": 5, "served_lists": 1, "quarantined": 3, "lookups": 1}
    assert [profile["age"] for profile in held["profiles"]] == [30]
    assert [len(held[name]) for name in ("reviews", "photos", "alerts", "exclusions")] == [1, 1, 1, 1]
    assert len(traces(settings.home, GONE)) > 8

    erasure = invoke_json(settings, "user", "erase", GONE, "--yes")
    assert [erasure["removed"][name] for name in ("events", "quarantined", "profiles")] == [5, 3, 1]
    assert "backups" in " ".join(erasure["waiting"])
    site.drain()
    assert_serves(site.queries.live(), MOVIES, [*others, KEPT])

    again = write(tmp_path / "again.csv", THEIR_FILE + "\n")
    assert invoke_json(settings, "ingest", again)["ratings"] == {
        "read": 4,
        "accepted": 0,
        "duplicates": 1,
        "rejected": 3,
    }
    assert invoke_json(settings, "ingest", write(tmp_path / "users.csv", users + "\n"))["users"]["accepted"] == 1
    assert invoke_json(settings, "replay", again)["sent"] == 1
    old_vote = {"user_id": GONE, "movie_id": "1", "rating": 5, "timestamp": 1000}
    assert client.post("/api/ratings", json=old_vote, headers=KEY).status_code == 202
    rebuild(spark, runtime)
    delete_replaced_files(master, 300)
    assert_serves(site.queries.live(), MOVIES, [*others, KEPT])
    assert audit(spark, master, site.writer, site.log).differences == []
    assert traces(settings.home, GONE) == []
    kept = invoke_json(settings, "user", "export", "kept")
    assert (len(kept["ratings"]), len(kept["served_lists"]), len(kept["quarantined"])) == (1, 1, 2)


def test_both_layers_drop_old_events_that_another_program_sends_but_take_new_ones(either_site):
    site, master = either_site, either_site.runtime.master
    site.publish(MOVIES, [(GONE, "1", 5.0, 1), KEPT])
    site.send((GONE, "2", 1.0))
    invoke(site.settings, "user", "erase", GONE, "--yes")
    assert site.queries.live().votes(GONE, 5).results == []
    back = (GONE, "4", 2.0, now_ms() - 1)
    site.send((GONE, "3", 1.0, 5), back)
    site.drain()
    assert_serves(site.queries.live(), MOVIES, [KEPT, back])
    invoke(site.settings, "user", "export", GONE)
    assert [event["movie_id"] for event in stored(master, "events")] == ["4"]


def test_an_undated_file_cannot_bring_a_user_back(settings, master, tmp_path):
    invoke(settings, "user", "erase", "7", "--yes")
    invoke(settings, "ingest", write(tmp_path / "ratings.csv", "userId,movieId,rating\n7,1,5\n70,7,4\n"))
    assert [event["user_id"] for event in stored(master, "events")] == ["70"]


@pytest.mark.parametrize(
    ("name", "head", "good", "bad"),
    [
        ("a.csv", "userId,movieId,title,rating,timestamp\n", "kept,{},Up,4,1000", "{},2,Mad {},4,oops"),
        ("a.csv", "movieId,userId,title,rating,timestamp\n", "{},kept,Up,4,1000", '2,{},"Mad {},4,1000'),
        ("a.jsonl", "", '{{"member": "kept", "movie": {}, "rating": 4}}', '{{"member": "{}", "movie": "{}", "rat'),
        ("a.log", "", "2024-03-01T21:50:00,kept,GET /rate/{}=4", "2024-03-01T21:50:00,{},??? {}"),
    ],
)
def test_a_rejected_row_is_not_theirs_for_mentioning_them(settings, master, tmp_path, name, head, good, bad):
    def ingest(first_movie):
        rows = [*map(good.format, range(first_movie, first_movie + 4)), bad.format("bob", "Max")]
        rows += [good.format(first_movie + 4), bad.format("Max", "bob")]
        invoke(settings, "ingest", write(tmp_path / name, head + "\n".join(rows)))

    ingest(1)
    for user_id, other in ("Max", "bob"), ("bob", "Max"), ("2", None):
        held = invoke_json(settings, "user", "export", user_id)["quarantined"]
        assert [row["raw"] for row in held] == ([bad.format(user_id, other)] if other else [])
    invoke(settings, "user", "erase", "Max", "--yes")
    ingest(10)
    assert [row["raw"] for row in stored(master, "quarantine")] == [bad.format("bob", "Max")] * 2


def test_a_rejected_record_is_not_theirs_for_mentioning_them(site):
    bobs, of_max = b'{"movie_id": "Max", "user_id": "bob"}', b'{"movie_id": "bob", "user_id": "Max", "rat'
    site.publish(MOVIES)
    for _ in range(2):  # before the erasure, and after it
        site.log.append([Message(b"k", bobs), Message(b"k", of_max)])
        site.drain()
        invoke(site.settings, "user", "erase", "Max", "--yes")
    listed = quarantined_rows(site.runtime.master, site.runtime.database, site.runtime.store)
    assert [row.raw for row in listed] == [bobs.decode()] * 2
    assert len(invoke_json(site.settings, "user", "export", "bob")["quarantined"]) == 2


def test_merges_are_followed_and_then_forgotten_on_either_database(either_db):
    with closing(Site(either_db)) as site:
        site.publish(MOVIES, [(GONE, "1", 5.0, 1), KEPT])
        for pair in (GONE, "middle"), ("middle", "last"):
            assert invoke_json(either_db, "user", "merge", *pair) == {"moved": 1}
            site.drain()
        assert "cannot be turned round" in invoke(either_db, "user", "merge", "last", GONE, status=1).output
        invoke(either_db, "user", "erase", "last", "--yes")
        assert_serves(site.queries.live(), MOVIES, [KEPT])
        master = site.runtime.master
        assert (master.merges.done(), [*master.erased.read().among([GONE, "kept"])]) == ([], [GONE])
