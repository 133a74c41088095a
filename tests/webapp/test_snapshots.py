"""Two apps on one home stand for two workers of a host. Here a snapshot never grows too old."""

import pytest

from reelrank.app import create_app
from reelrank.domain.movies import Movie
from reelrank.domain.times import now_ms
from reelrank.serving import recent_histories, redo, snapshot
from reelrank.serving.embedded import EmbeddedTable
from reelrank.serving.erasure import forget_user
from reelrank.serving.history import Layers

PATHS = "/api/movies/1", "/api/rankings", "/api/rankings?min_votes=2&by=average"
LONG = "Words and more words. " * 30 + "The end."


@pytest.fixture
def workers(site, monkeypatch):
    monkeypatch.setattr(snapshot, "SECONDS", 600)
    site.publish([Movie("1", "Heat"), Movie("2", "Ran", overview=LONG)], [(user, "1", 4.0, 1) for user in "ab"])
    clients = [create_app(site.settings).test_client() for _ in range(2)]
    for client in clients:
        client.get("/api/genres")  # which loads the movies
    for client in clients * 3:
        counts(client)
    return clients


def counts(client):
    return [answer.get("results", [answer])[0]["count"] for answer in (client.get(path).json for path in PATHS)]


def test_the_busiest_reads_need_no_store(workers, monkeypatch):
    monkeypatch.delattr(EmbeddedTable, "_select")
    assert [counts(client) for client in workers] == [[2] * 3] * 2


@pytest.mark.parametrize("path", ["/api/ratings/c/1", "/healthz", "/api/rankings?limit=7"])
def test_no_answer_is_older_than_the_last_one_of_the_host(workers, site, path):
    site.send(("c", "1", 5.0))
    site.drain()
    assert counts(workers[1]) == [2] * 3
    assert workers[0].get(path).status_code == 200
    assert counts(workers[1]) == [3] * 3


def test_a_snapshot_ends_with_its_time_and_takes_those_of_other_workers_with_it(workers, site, monkeypatch):
    site.publish([Movie("1", "Heat")], [(user, "1", 4.0, 1) for user in "abcd"])
    with monkeypatch.context() as patch:
        patch.setattr(snapshot, "SECONDS", 0)
        assert counts(workers[0]) == [4] * 3
    assert counts(workers[1]) == [4] * 3


def test_a_long_overview_is_given_whole(workers):
    assert workers[0].get("/api/movies/2").json["overview"] == LONG


def recommended(client, user):
    return client.get(f"/recommend/{user}").text


@pytest.fixture
def worker(workers):
    """It has read the histories of a, who has seen Heat, and of c, who has seen nothing."""
    for user in "acac":
        assert recommended(workers[0], user) == {"a": "2", "c": "1,2"}[user]
    return workers[0]


def test_a_step_ends_only_the_histories_that_it_changes(worker, site, monkeypatch):
    site.send(("c", "2", 5.0))
    site.drain()
    worker.get("/healthz")
    assert recommended(worker, "c") == "1"
    monkeypatch.delattr(EmbeddedTable, "page")
    assert [recommended(worker, user) for user in "ac"] == ["2", "1"]


def test_an_erased_history_is_not_kept(worker, site):
    forget_user(site.store, "a", now_ms())
    worker.get("/healthz")
    assert recommended(worker, "a") == "1,2"


def test_a_vote_that_an_unfinished_step_has_shown_is_not_recommended(worker, site, monkeypatch):
    apply = redo.apply
    monkeypatch.setattr(redo, "apply", lambda *arguments: apply(*arguments) or 1 / 0)
    site.send(("c", "2", 5.0))
    with pytest.raises(ZeroDivisionError):
        site.drain()
    assert worker.get("/api/ratings/c/2").json["rating"] == 5.0
    assert recommended(worker, "c") == "1"


def test_kept_histories_stay_within_their_memory(monkeypatch):
    monkeypatch.setattr(recent_histories, "MOST_BYTES", 100_000)
    kept, users = recent_histories.RecentHistories(), list(map(str, range(1000)))
    for user in users:
        kept.add(user, {"votes": Layers(live=dict.fromkeys(users[:100], 1))})
    assert kept.get(users[-1])
    assert sum(kept.get(user) is not None for user in users) < 10
