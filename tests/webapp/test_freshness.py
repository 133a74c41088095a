"""A worker asks for the shards' heads on each request, and remembers nothing beyond the steps that they show."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from reelrank.app import create_app
from reelrank.domain.errors import Unavailable
from reelrank.domain.movies import Movie
from reelrank.domain.times import now_ms
from reelrank.serving import queries
from reelrank.serving.schema.generation import Tables
from reelrank.serving.store.embedded import EmbeddedTable
from reelrank.serving.write import redo
from reelrank.serving.write.user_erasure import forget_user
from tests.support.waiting import wait_until

PATHS = "/api/movies/1", "/api/rankings", "/api/rankings?min_votes=2&by=average"
LONG = "Words and more words. " * 50 + "The end."


@pytest.fixture
def worker(site):
    """It has read all of `PATHS`, and the histories of a, who has seen Heat, and of c, who has seen nothing."""
    site.publish([Movie("1", "Heat"), Movie("2", "Ran", overview=LONG)], [(user, "1", 4.0, 1) for user in "ab"])
    client = create_app(site.settings).test_client()
    assert (counts(client), recommended(client, "a"), recommended(client, "c")) == ([2] * 3, "2", "1,2")
    return client


@pytest.fixture
def reads(monkeypatch):
    """The table of each read from now on."""
    names, select = [], EmbeddedTable._select
    monkeypatch.setattr(
        EmbeddedTable, "_select", lambda table, *rest: names.append(table._name) or select(table, *rest)
    )
    return names


def counts(client):
    return [answer.get("results", [answer])[0]["count"] for answer in (client.get(path).json for path in PATHS)]


def recommended(client, user):
    return client.get(f"/recommend/{user}").text


def test_the_busiest_requests_read_the_heads_and_nothing_else(worker, reads):
    assert (counts(worker), recommended(worker, "a")) == ([2] * 3, "2")
    assert reads == ['"state"'] * 4


def test_the_next_request_has_a_step_an_erasure_and_a_new_generation(worker, site):
    site.send(("c", "1", 5.0))
    site.drain()
    assert (counts(worker), recommended(worker, "c")) == ([3] * 3, "2")
    forget_user(site.store, "a", now_ms())
    assert (counts(worker), recommended(worker, "a")) == ([2] * 3, "1,2")
    site.publish([Movie("1", "Heat")], [(user, "1", 4.0, 1) for user in "bcde"])
    assert counts(worker) == [4] * 3


def test_a_page_of_rankings_is_drawn_again_after_a_step_and_under_another_prefix(worker, site):
    assert "2 votes</small>" in worker.get("/movie_rankings").text
    site.send(("c", "1", 5.0))
    site.drain()
    assert "3 votes</small>" in worker.get("/movie_rankings").text
    prefixed = worker.get("/movie_rankings", base_url="http://localhost/films").text
    assert 'href="/films/movie_ratings?movie_id=1"' in prefixed
    assert not re.search('(href|src|action)="/(?!films/)', prefixed)


def test_a_long_overview_is_given_whole(worker):
    assert worker.get("/api/movies/2").json["overview"] == LONG


def test_a_vote_that_an_unfinished_step_has_shown_is_counted_and_not_recommended(worker, site, monkeypatch):
    apply = redo.apply

    def between_two_requests(*arguments):
        assert recommended(worker, "c") == "1,2"
        apply(*arguments)
        raise ZeroDivisionError

    monkeypatch.setattr(redo, "apply", between_two_requests)
    site.send(("c", "1", 5.0))
    with pytest.raises(ZeroDivisionError):
        site.drain()
    assert worker.get("/api/ratings/c/1").json["rating"] == 5.0
    assert (worker.get("/api/movies/1").json["count"], recommended(worker, "c")) == (3, "2")


def test_during_a_step_only_its_own_movies_are_read_from_the_store(site, reads, monkeypatch):
    site.publish([Movie("1", "Heat"), Movie("2", "Ran")], shards=1)
    site.queries.load()
    monkeypatch.setattr(redo, "apply", lambda *_: 1 / 0)
    site.send(("c", "1", 5.0))
    with pytest.raises(ZeroDivisionError):
        site.drain()
    view = site.queries.live()
    reads.clear()
    assert (len(view.movies(["2"])), reads) == (1, [])
    assert (len(view.movies(["1"])), reads) == (1, ['"movies"', '"counts"'])


def test_remembered_histories_stay_within_their_memory(site, worker, reads, monkeypatch):
    monkeypatch.setattr(queries, "REMEMBERED_BYTES", 10_000)
    site.send(("c", "1", 5.0))  # the next view has the new limit
    site.drain()
    for user in range(20):
        recommended(worker, user)
    reads.clear()
    recommended(worker, 19)
    assert '"history"' not in reads
    recommended(worker, 0)
    assert '"history"' in reads


def test_requests_share_a_read_of_the_heads_but_none_that_began_before_them(site, monkeypatch):
    site.publish([Movie("1", "Heat")])
    site.queries.live()
    looks, may_return, news = [], threading.Event(), Tables.news

    def slowly(tables):
        looks.append(found := news(tables))
        assert may_return.wait(30)
        return found

    monkeypatch.setattr(Tables, "news", slowly)
    with ThreadPoolExecutor(9) as pool:
        first = pool.submit(site.queries.live)
        wait_until(lambda: looks, "the first read")
        site.send(("c", "1", 5.0))
        site.drain()
        later = [pool.submit(site.queries.live) for _ in range(8)]
        wait_until(lambda: all(each.running() for each in later), "the later requests")
        may_return.set()
    assert [each.result().tally().accepted for each in (first, *later)] == [0] + [1] * 8
    assert len(looks) < 9


def test_what_can_do_without_the_store_does_not_wait_for_it_again(site, monkeypatch):
    site.publish([Movie("1", "Heat")])
    site.queries.known_fields()
    attempts = []

    def fail(*_):
        attempts.append(1)
        raise Unavailable("store", "It is down.")

    monkeypatch.setattr(EmbeddedTable, "_select", fail)
    assert [list(site.queries.known_fields().places) for _ in range(3)] == [["1"]] * 3
    assert len(attempts) == 1
