from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from reelrank.app import create_app
from reelrank.domain.errors import Unavailable
from reelrank.domain.scale import HALF_STARS
from reelrank.serving.queries import Queries
from tests.support.films import MOVIES
from tests.support.site import Site
from tests.webapp.helpers import rating, ruin, words


def test_health_gives_the_streams_lag(client, published):
    published.send(("ann", "1", 4.0), ("bob", "1", 4.0))
    health = client.get("/healthz").json
    assert [health[field] for field in ("status", "store", "log", "stream_lag")] == ["ok", "ok", "ok", 2]
    published.drain()
    assert client.get("/healthz").json["stream_lag"] == 0


def test_an_empty_home_is_healthy_and_says_what_to_do(new_client):
    client = new_client()
    for path, status in ("/healthz", 200), ("/api/rankings", 503), ("/movie_ratings", 503), ("/movie_rankings", 503):
        response = client.get(path)
        assert (response.status_code, "reelrank batch" in response.text) == (status, True)


def test_votes_are_taken_while_the_store_is_down(client, master):
    master.settle_scale(HALF_STARS)
    ruin(master.home.store)
    health = client.get("/healthz")
    assert (health.status_code, health.json["store"], health.json["log"]) == (503, "down", "ok")
    assert (client.get("/livez").status_code, client.get("/livez").json) == (200, {"status": "ok"})
    answer, page = client.get("/api/movies/1"), client.get("/movie_rankings")
    assert (answer.status_code, page.status_code, page.mimetype) == (503, 503, "text/html")
    assert answer.json["message"] in words(page)
    assert client.post("/api/ratings", json=rating()).status_code == 202


def test_pages_are_served_while_the_log_is_down(client, master):
    ruin(master.home.log)
    health = client.get("/healthz")
    assert (health.status_code, health.json["store"], health.json["log"]) == (503, "ok", "down")
    refusal = client.post("/api/ratings", json=rating())
    assert (refusal.status_code, "log" in refusal.json["message"]) == (503, True)
    assert client.get("/movie_ratings?title=matrix").status_code == 200


def test_tables_that_vanish_under_a_request(client, published):
    published.store.drop(published.generations.live().id)
    for path in "/api/movies/1", "/api/movies?q=matrix", "/movie_ratings?title=matrix", "/healthz":
        assert client.get(path).status_code == 503


@pytest.mark.parametrize(("failure", "status"), [(Unavailable("store", "It is down."), 503), (ValueError(), 500)])
def test_a_read_that_fails_is_not_made_twice(client, monkeypatch, failure, status):
    attempts = []

    def fail(_):
        attempts.append(1)
        raise failure

    monkeypatch.setattr(Queries, "live", fail)
    response = client.get("/api/rankings")
    assert (response.status_code, "message" in response.json, len(attempts)) == (status, True, 1)
    assert response.headers["X-Content-Type-Options"] == "nosniff"


def test_movie_pages_are_served_while_postgresql_is_frozen(postgres, postgres_settings):
    with closing(Site(postgres_settings)) as site, ThreadPoolExecutor(8) as threads:
        site.publish(MOVIES)
        app = create_app(postgres_settings)

        def statuses(path):
            return set(threads.map(lambda _: app.test_client().get(path).status_code, range(40), timeout=60))

        page, reviews = "/movie_ratings?movie_id=1", "/reviews?product_id=1"
        assert statuses(page) == statuses(reviews) == {200}
        with postgres.frozen():
            assert (statuses(page), statuses(reviews)) == ({200}, {503})
            assert app.test_client().get("/healthz").json["database"] == "down"
        assert app.test_client().get(reviews).status_code == 200


def test_a_worker_that_starts_while_the_database_is_away_knows_its_visitors_and_takes_votes(settings, site):
    site.publish(MOVIES, [("ann", "1", 4.0, 1)])
    cookie = create_app(settings).config["SECRET_KEY"]
    site.runtime.database.close()
    for path in settings.home.glob("reelrank.sqlite*"):
        path.write_text("not a database" * 100)
    app = create_app(settings)
    assert (app.config["SECRET_KEY"], app.test_client().post("/api/ratings", json=rating()).status_code) == (
        cookie,
        202,
    )


def test_movie_pages_are_served_when_postgresql_has_died_under_open_connections(postgres, postgres_settings):
    with closing(Site(postgres_settings)) as site:
        site.publish(MOVIES)
        for path, status in ("/movie_ratings?movie_id=1", 200), ("/reviews?product_id=1", 503), ("/healthz", 503):
            client = create_app(postgres_settings).test_client()
            assert client.get(path).status_code == 200
            postgres.stop()
            try:
                assert client.get(path).status_code == status
            finally:
                postgres.start()
