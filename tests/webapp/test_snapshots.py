"""Two apps on one home stand for two workers of a host. Here a snapshot never grows too old."""

import pytest

from reelrank.app import create_app
from reelrank.domain.movies import Movie
from reelrank.serving import snapshot
from reelrank.serving.embedded import EmbeddedTable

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
