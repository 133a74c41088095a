import pytest
from flask import request_started

from reelrank.domain.errors import Unavailable
from reelrank.serving.queries import Queries

PLAIN = [
    "/api/movies/1",
    "/api/movies/a%2Fb",
    "/api/rankings",
    "/api/rankings?genre=sci-fi&order=WORST&limit=1&limit=x&min_votes=&min_votes=99&other=1",
    "/reviews?product_id=a+b%26%C3%A9&sort=Newest",
    "/reviews/meta/?product_id=1",
]
OTHERS = [
    "/api/movies/none",
    "/api/movies/Am%C3%A9lie%20%E6%98%A0%E7%94%BB",
    "/api/rankings?limit=0",
    "/api/rankings?cursor=x",
    "/reviews",
    "/reviews?product_id=%FF",
    "/reviews?product_id=%00",
]


@pytest.mark.parametrize("path", PLAIN + OTHERS)
def test_both_ways_give_the_same_answer(client, path):
    through_flask = []
    with request_started.connected_to(lambda _: through_flask.append(path)):
        first = client.get(path)
        assert bool(through_flask) == (path in OTHERS)
        second = client.get(path, headers={"Origin": "http://localhost"})
        assert through_flask
    assert (first.status, first.data, first.headers) == (second.status, second.data, second.headers)


def test_either_way_is_counted_under_the_route(client):
    for headers in {}, {"Origin": "http://localhost"}:
        client.get("/api/rankings", headers=headers)
    assert 'route="/api/rankings",status="200"} 2' in client.get("/metrics").text


@pytest.mark.parametrize(("failure", "status"), [(Unavailable("store", "It is down."), 503), (ValueError(), 500)])
def test_a_read_that_fails_is_not_made_twice(client, monkeypatch, failure, status):
    attempts = []

    def fail(_):
        attempts.append(1)
        raise failure

    monkeypatch.setattr(Queries, "live", fail)
    response = client.get("/api/rankings")
    assert (response.status_code, "message" in response.json, len(attempts)) == (status, True, 1)
