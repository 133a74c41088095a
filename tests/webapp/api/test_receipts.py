"""A client that passes each receipt to `after` reads its own write."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest
import requests

from reelrank.app import create_app
from reelrank.domain.scale import HALF_STARS
from reelrank.eventlog.base import Position
from reelrank.webapp import receipts
from tests.support.site import Site
from tests.support.streaming import rebuild, streaming
from tests.support.worker import working
from tests.webapp.catalogue import MOVIES, VOTES
from tests.webapp.helpers import rating, serving


@pytest.fixture(params=["embedded", pytest.param("servers", marks=pytest.mark.cluster)])
def hosts(request, settings, tmp_path):
    """The settings of two web hosts. On servers, their homes share no folder."""
    if request.param == "embedded":
        return settings, settings
    servers, on_postgres = map(request.getfixturevalue, ("servers", "postgres_settings"))
    shared = servers.site_settings(on_postgres, warehouse=str(tmp_path / "warehouse"))
    return shared, shared.model_copy(update={"home": tmp_path / "second"})


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(receipts, "WAIT_SECONDS", 0.05)


def test_every_kind_of_write_is_read_back_from_another_host_across_batches(hosts):
    writer, reader = (create_app(settings).test_client() for settings in hosts)

    def read(path, written):
        assert written.status_code == 202
        while (answer := reader.get(path, query_string={"after": written.json["receipt"]})).status_code == 503:
            assert time.monotonic() < deadline, answer.json
        return answer.json

    with closing(Site(hosts[0])) as site, working(hosts[0]):
        site.publish(MOVIES, VOTES)
        deadline = time.monotonic() + 120
        with streaming(site), ThreadPoolExecutor(1) as batches:
            for _ in range(2):
                batch = batches.submit(rebuild, site, MOVIES, VOTES)
                for stars in HALF_STARS.ratings:
                    written = writer.post("/api/ratings", json=[rating(user_id=user, rating=stars) for user in "abcd"])
                    assert read("/api/movies/1", written)["histogram"][str(stars)] == 4 + {4: 10, 5: 20}.get(stars, 0)
                    assert read("/api/ratings/d/1", written)["rating"] == stars
                batch.result()
            assert read("/api/ratings/d/1", written)["rating"] == 5, "a receipt outlives its generation"
            assert read("/api/movies/1", writer.delete("/api/ratings/a/1"))["count"] == 33
            assert read("/api/users/a/watchlist", writer.put("/api/users/a/watchlist/2"))["results"]
            assert read("/api/movies/2", writer.patch("/api/movies/2", json={"runtime": 99}))["runtime"] == 99
            assert read("/api/movies/1", writer.put("/api/users/b/ban"))["count"] == 32
            assert read("/api/users/e", writer.post("/api/users/c/merge", json={"into": "e"}))["count"] == 1
            assert read("/api/users/d", writer.delete("/api/users/d"))["count"] == 0


def test_every_get_of_the_api_waits_and_refuses_what_is_no_receipt(client, published, impatient, worker):
    receipt = client.post("/api/ratings", json=rating()).json["receipt"]
    rules = [rule for rule in client.application.url_map.iter_rules() if rule.rule.startswith("/api/")]
    paths = [rule.build(dict.fromkeys(rule.arguments, "1"))[1] for rule in rules if "GET" in rule.methods]
    assert len(paths) > 10
    for path in paths:
        answer = client.get(path, query_string={"after": receipt})
        assert (answer.status_code, answer.headers.get("Retry-After")) == (503, "1"), path
    published.drain()
    for path in paths:
        assert client.get(path, query_string={"after": receipt}).status_code == client.get(path).status_code, path
    for wrong in "", "soon", f"{receipt}-", f"{receipt}{'9' * 30}", "job-", "job-٣", [receipt, receipt]:
        answer = client.get("/api/genres", query_string={"after": wrong})
        assert (answer.status_code, answer.json["message"][:6]) == (400, "after "), wrong
    assert client.delete("/api/ratings/ann/1", query_string={"after": receipt}).status_code == 400


def test_a_receipt_of_a_job_waits_for_the_job(client, published, impatient):
    receipt = receipts.receipt_for_job(client.application.extensions["reelrank"].jobs.ask("archive"))
    assert client.get(f"/api/genres?after={receipt}").status_code == 503
    with working(published.settings):
        client.application.extensions["reelrank"].jobs.wait(int(receipt[4:]))
    assert client.get(f"/api/genres?after={receipt}").status_code == 200


def test_when_the_log_is_replaced_only_receipts_of_the_new_one_wait(client, published, impatient):
    earlier = receipts.receipt_at(Position("a log that is gone", {0: 10**9}))
    assert client.get(f"/api/genres?after={earlier}").status_code == 200
    published.send(*VOTES)
    published.drain()
    for path in published.log.path.parent.glob(f"{published.log.path.name}*"):
        path.unlink()
    receipt = client.post("/api/ratings", json=rating()).json["receipt"]
    assert client.get(f"/api/ratings/ann/1?after={receipt}").status_code == 503
    published.publish(MOVIES, VOTES)
    assert client.get(f"/api/ratings/ann/1?after={receipt}").status_code == 200


def test_more_requests_wait_than_a_worker_has_threads_and_others_are_answered(settings, published):
    with serving(settings, "--workers", "1") as (process, address), ThreadPoolExecutor(30) as clients:
        receipt = requests.post(f"{address}/api/ratings", json=rating(), timeout=30).json()["receipt"]
        sent = threading.Semaphore(0)

        def read():
            with closing(HTTPConnection(address.removeprefix("http://"), timeout=30)) as connection:
                connection.request("GET", f"/api/ratings/ann/1?after={receipt}")
                sent.release()
                return connection.getresponse().status

        waiting = [clients.submit(read) for _ in range(30)]
        assert all(sent.acquire(timeout=30) for _ in waiting)
        for _ in range(5):
            assert requests.get(f"{address}/api/movies/1", timeout=30).json()["count"] == 30
        assert not any(each.done() for each in waiting)
        published.drain()
        assert {each.result() for each in waiting} == {200}

        receipt = requests.post(f"{address}/api/ratings", json=rating(), timeout=30).json()["receipt"]
        last = clients.submit(read)
        assert sent.acquire(timeout=30)
        assert requests.get(f"{address}/livez", timeout=30).ok
        process.terminate()
        assert last.result() == 503  # a worker that ends still answers what it has begun
