from urllib.parse import urlencode

import pytest
from sqlalchemy import select

from reelrank.data_prep.load.ingest import ingest
from reelrank.db.job_kinds import PURGE
from reelrank.db.job_queue import JobQueue
from reelrank.db.tables import jobs
from reelrank.eventlog.embedded import EmbeddedLog
from reelrank.features.members import MERGE_VISITOR, links
from reelrank.features.reviews.outbox import deliver_votes
from tests.data_prep.support import write
from tests.features.members.test_erasure import traces
from tests.features.reviews.support import KEY, client_for, listed, listed_ids, meta, post
from tests.support.commands import invoke, invoke_json
from tests.support.loading import load
from tests.support.waiting import wait_until
from tests.support.worker import working
from tests.webapp.catalogue import MOVIES, VOTES
from tests.webapp.helpers import rating, vote_form, words


def own(client, user_id, section="ratings"):
    return {row["movie_id"]: row.get("rating") for row in client.get(f"/api/users/{user_id}/{section}").json["results"]}


def counts(client):
    return {row["movie_id"]: row["count"] for row in client.get("/api/rankings").json["results"]}


def test_a_summary_and_one_rating(client):
    summary = client.get("/api/users/u0").json
    assert (summary["count"], summary["average"], summary["banned"]) == (4, 3.75, False)
    assert {label: count for label, count in summary["histogram"].items() if count} == {"2.0": 1, "4.0": 2, "5.0": 1}
    assert summary["genres"][:2] == [{"genre": genre, "count": 2, "average": 3.0} for genre in ("Action", "Sci-Fi")]
    assert client.get("/api/users/nobody").json["average"] is None
    assert client.get("/api/ratings/u0/3").json["rating"] == 5
    assert client.get("/api/ratings/u0/4").status_code == 404
    assert client.delete("/api/users/u0/ratings").status_code == 405, "it is not the erasure of a user called so"


def test_lists_and_watches_are_added_to_and_taken_from(client, published):
    def recommended():
        published.drain()
        return {row["movie_id"] for row in client.get("/api/users/ann/recommendations?n=100").json["results"]}

    everything = recommended()
    for path in "watchlist/1", "watchlist/a%2Fb", "dismissed/2":
        assert client.put(f"/api/users/ann/{path}").status_code == 202
    client.post("/api/watches", json={"user_id": "ann", "movie_id": "3"})
    assert everything - recommended() == {"2", "3"}
    assert [row["title"] for row in client.get("/api/users/ann/watchlist").json["results"]] == [
        "Oddity 0",
        "The Matrix",
    ]
    for path in "users/ann/watchlist/1", "users/ann/dismissed/2", "watches/ann/3":
        assert client.delete(f"/api/{path}").status_code == 202
    assert recommended() == everything
    assert [list(own(client, "ann", name)) for name in ("watchlist", "dismissed", "watches")] == [["a/b"], [], []]
    exported = client.get("/api/users/ann/export").json
    assert [len(exported[name]) for name in ("watchlist", "dismissed", "watches", "events")] == [1, 0, 0, 7]


def test_a_ban_takes_votes_and_reviews_out_and_an_unban_puts_them_back(either_db, site):
    site.publish(MOVIES, VOTES)
    client = client_for(either_db, api_key="key")
    client.environ_base["HTTP_AUTHORIZATION"] = KEY["Authorization"]
    before, shown, reported = counts(client), post(client, user_id="u0"), post(client, user_id="u0")
    client.put(f"/reviews/{reported}/report")
    for _ in range(2):
        assert client.put("/api/users/u0/ban").status_code == 202
    later = post(client, user_id="u0")
    client.post("/api/ratings", json=rating(user_id="u0", movie_id="6"))
    client.post(f"/moderation/{shown}", data={"decision": "restore"})
    site.drain()
    assert (counts(client), listed(client), meta(client)["ratings"]) == ({"1": 29, "2": 1}, [], {})
    assert (client.get("/api/users/u0").json["banned"], len(own(client, "u0"))) == (True, 5)
    with working(either_db):
        assert client.post("/api/users/u0/merge", json={"into": "fresh"}).status_code == 409
    invoke(either_db, "user", "unban", "u0")
    site.drain()
    assert (counts(client), meta(client)["ratings"]) == (before | {"6": 1}, {"4": 2})
    assert sorted(listed_ids(client)) == [shown, later]


def test_a_merge_moves_everything_even_what_is_not_served_yet(client, published, settings, master, tmp_path):
    files = [
        write(tmp_path / "ratings.csv", "userId,movieId,rating,timestamp\nu0,4,1.5,9\n"),
        write(tmp_path / "tags.csv", "userId,movieId,tag,timestamp\nu0,1,red pill,9\n"),
    ]
    load(master, MOVIES, VOTES)
    ingest(master, files)
    client.post("/api/ratings", json=[rating(user_id="u0", movie_id="6"), rating(user_id="u1", movie_id="3", rating=1)])
    client.put("/api/users/u0/watchlist/7")
    client.put("/api/users/u0/dismissed/7")
    post(client_for(settings, api_key="key"), KEY, user_id="u0", product_id=5, rating=2)
    assert client.post("/api/users/u0/merge", json={"into": "u1"}).status_code == 202
    deliver_votes(master, published.runtime.database, published.queries, published.log)
    published.drain()
    assert own(client, "u1") == {"1": 4, "2": 3, "3": 1, "4": 1.5, "5": 2, "6": 3.5}
    assert counts(client) == {"1": 29} | dict.fromkeys("23456", 1)
    held = "ratings", "watchlist", "dismissed", "tags", "reviews"
    old, new = (invoke_json(settings, "user", "export", user_id) for user_id in ("u0", "u1"))
    assert [len(old[name]) for name in held] == [0] * 5
    assert [len(new[name]) for name in held[1:]] == [1] * 4
    assert client.post("/api/users/u1/merge", json={"into": " u1"}).status_code == 400
    assert client.post("/api/users/u1/merge", json={"into": "u0"}).status_code == 409
    assert client.post("/api/ratings", json=rating(user_id="u0", timestamp=9)).json["dropped"] == 1

    invoke(settings, "loads", "undo", next(one.id for one in master.manifest().loads if "tags" in one.tallies), "--yes")
    undone = invoke_json(settings, "user", "export", "u1")
    assert (undone["tags"], "4" in [vote["movie_id"] for vote in undone["ratings"]]) == ([], False)


def test_a_link_signs_in_once_and_brings_along_what_the_visitor_did(client, new_client, published):
    client.post("/movie_ratings", data=vote_form(client, "6") | {"rating": 5})
    link = client.post("/api/users/ann/sign-in").json["url"]
    assert client.head(link).status_code == client.get(link).status_code == 303
    assert new_client().get(link).status_code == 410
    published.drain()
    wait_until(lambda: not JobQueue(published.runtime.database).pending(MERGE_VISITOR), "the merge")
    client.post("/movie_ratings", data=vote_form(client, "4") | {"rating": 2})
    published.drain()
    assert (own(client, "ann"), counts(client)["6"]) == ({"6": 5, "4": 2}, 1)
    assert "Signed in as ann" in words(client.get("/movie_ratings"))

    client.get(client.post("/api/users/bob/sign-in").json["url"])
    published.drain()
    assert own(client, "bob") == {}, "one member is never merged into the next at the same browser"
    client.post("/sign_out", data=vote_form(client))
    assert "Signed in" not in words(client.get("/movie_ratings"))


def test_signing_in_reads_nothing_of_the_streams_backlog(client, published, monkeypatch):
    client.post("/movie_ratings", data=vote_form(client, "6") | {"rating": 5})
    queue, reads = JobQueue(published.runtime.database), []
    with monkeypatch.context() as patch:
        patch.setattr(EmbeddedLog, "read", lambda *stretch: reads.append(stretch) or [])
        assert client.get(client.post("/api/users/ann/sign-in").json["url"]).status_code == 303
        wait_until(lambda: queue.pending(MERGE_VISITOR)[0].due_ms, "the merge to be put off")
    assert reads == []
    wait_until(lambda: published.drain() or own(client, "ann") == {"6": 5}, "the merge")


@pytest.mark.parametrize("elsewhere", ["//evil.example", "/\\evil.example", "https://evil.example", "/\t/evil.example"])
def test_a_link_leads_nowhere_but_this_site(client, elsewhere):
    assert client.post("/api/users/ann/sign-in", query_string={"next": elsewhere}).status_code == 400
    link = client.post("/api/users/ann/sign-in").json["url"]
    assert client.get(f"{link}&{urlencode({'next': elsewhere})}").location == "/movie_ratings"


def test_a_link_expires_and_opens_a_private_site(new_client, published, monkeypatch):
    client = new_client(api_key="key", public_reads=False, public_url="http://localhost/")
    link = client.post("/api/users/ann/sign-in", headers=KEY, base_url="http://inside:8000").json["url"]
    monkeypatch.setattr(links, "LIFETIME_MS", -1)
    assert client.get(client.post("/api/users/ann/sign-in", headers=KEY).json["url"]).status_code == 410
    paths = "/movie_rankings", "/api/movies?q=matrix", "/api/users/ann"
    assert [client.get(path).status_code for path in paths] == [401, 401, 401]
    client.get(link)
    assert [client.get(path).status_code for path in paths] == [200, 200, 401]


def test_an_erasure_by_api_covers_every_kind_and_waits_for_a_batch(client, published, master, settings, tmp_path):
    user = "zelda-the-spammer"
    ingest(master, [write(tmp_path / "tags.csv", f"userId,movieId,tag\n{user},1,spam\n")])
    client.post("/api/ratings", json=rating(user_id=user))
    for path in "ban", "watchlist/1", "dismissed/2":
        client.put(f"/api/users/{user}/{path}")
    link, before = client.post(f"/api/users/{user}/sign-in").json["url"], counts(client)
    assert len(client.get(f"/api/users/{user}/export").json["bans"]) == 1
    published.drain()
    queue = JobQueue(master.database)
    with master.batch_lock():
        assert client.delete(f"/api/users/{user}").json["done"] is False
        [job] = queue.pending(PURGE)
        assert (counts(client), own(client, user), own(client, user, "watchlist")) == (before, {}, {})
        late = [rating(user_id=user, timestamp=9), rating(user_id="u0", movie_id="7", timestamp=9)]
        answer = client.post("/api/ratings", json=late).json
        assert (answer["accepted"], answer["dropped"]) == (1, 1)
    [(outcome,)] = wait_until(
        lambda: master.database.query(select(jobs.c.outcome).where(jobs.c.id == job.id, jobs.c.outcome.is_not(None))),
        "the erasure",
    )
    removed, _ = outcome["result"]
    assert [path for path in traces(settings.home, user) if not path.startswith("store/")] == []
    assert [removed[name] for name in ("events", "bans", "tags")] == [3, 1, 1]
    assert not any(held for name, held in client.get(f"/api/users/{user}/export").json.items() if name != "user_id")
    assert (counts(client), client.get(f"/api/users/{user}").json["banned"]) == (before, False)
    assert (client.get(link).status_code, queue.pending(PURGE)) == (410, [])
    assert client.delete("/api/users/u0").json["done"] is True
    assert counts(client) == {"1": 29, "2": 1}
