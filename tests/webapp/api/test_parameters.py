"""No parameter of an /api route is passed over."""

import re

import pytest

from reelrank.domain.movies import Movie
from reelrank.domain.times import now_ms
from tests.webapp.helpers import logged, rating, words

MOVIES = [
    Movie("1", "Both", tags=["available", "family"], cast=["Ann Lee", "Bo Chen"]),
    Movie("2", "Adult", tags=["available"], cast=["Ann Lee"]),
    Movie("3", "Gone", tags=["family"], directors=["Bo Chen"]),
]


@pytest.fixture
def published(site):
    site.publish(MOVIES, [("u", movie.movie_id, 4.0, 1000) for movie in MOVIES])
    return site


def ids(response):
    assert response.status_code == 200, response.text
    return sorted(movie["movie_id"] for movie in response.json["results"])


def test_every_route_refuses_a_parameter_that_it_lacks_or_takes_once(client, published):
    spec = client.get("/openapi.json").json["paths"]
    rules = [rule for rule in client.application.url_map.iter_rules() if rule.rule.startswith("/api/")]
    assert len(rules) > 25
    for rule in rules:
        path = re.sub(r"<[^>]+>", "1", rule.rule)
        for method in rule.methods - {"HEAD", "OPTIONS"}:
            response = client.open(f"{path}?country=DE", method=method, json={})
            assert (response.status_code, "country" in response.json["message"]) == (400, True), (method, path)
            for each in spec[re.sub(r"<\w+:(\w+)>", r"{\1}", rule.rule)][method.lower()].get("parameters", []):
                if each["in"] == "query" and each["schema"].get("type") != "array":
                    response = client.open(f"{path}?{each['name']}=&{each['name']}=1", method=method, json={})
                    assert response.json == {"message": f"{each['name']} may be given only once"}, (method, path)
    assert logged(published) == 0


def test_a_name_with_an_underscore_is_let_through_and_other_routes_take_any(client):
    assert ids(client.get("/api/rankings?_=1&_=2&_trace=x")) == ["1", "2", "3"]
    assert ids(client.post("/api/recommendations", json={"ratings": [], "_trace": 1})) == ["1", "2", "3"]
    for path in "/api/genres?_=1", "/reviews?product_id=1&utm=x", "/movie_rankings?utm=x", "/livez?probe=1":
        assert client.get(path).status_code == 200, path


@pytest.mark.parametrize(
    "query", ["tag=available&tag=Family", "person=ann+lee&person=Bo+Chen", "tag=&tag=family&tag=available"]
)
def test_a_repeated_filter_holds_each_time(client, query):
    for path in "/api/rankings", "/api/users/new/recommendations":
        assert ids(client.get(f"{path}?{query}")) == ["1"]
    assert ids(client.post(f"/api/recommendations?{query}", json={"ratings": []})) == ["1"]
    for path in "/movie_rankings", "/for_you":
        assert set(re.findall("Both|Adult|Gone", words(client.get(f"{path}?{query}")))) == {"Both"}


def test_the_filters_of_a_body_hold_with_those_of_the_query(client):
    def post(query="", **fields):
        return client.post(f"/api/recommendations?{query}", json={"ratings": []} | fields)

    assert ids(post(tag=["available", "family"])) == ids(post("tag=family", tag="available")) == ["1"]
    assert ids(post()) == ["1", "2", "3"]
    assert "'tags' is unknown" in post(tags=["family"]).json["message"]


@pytest.mark.parametrize(
    ("listing", "entry"),
    [
        ("ratings", "/api/ratings/ann/1"),
        ("watches", "/api/watches/ann/1"),
        ("watchlist", "/api/users/ann/watchlist/1"),
        ("dismissed", "/api/users/ann/dismissed/1"),
    ],
)
def test_late_events_count_at_their_own_times(client, published, listing, entry):
    def add(timestamp):
        if listing in ("ratings", "watches"):
            return client.post(f"/api/{listing}", json=rating(timestamp=timestamp))
        return client.put(entry, query_string={"timestamp": timestamp})

    def listed_after(response):
        assert response.status_code == 202
        published.drain()
        return ids(client.get(f"/api/users/ann/{listing}"))

    assert listed_after(client.delete(f"{entry}?timestamp=2020-01-01T10:00:00Z")) == []
    assert listed_after(add("2020-01-01T09:59:59Z")) == []
    assert listed_after(add("2020-01-01T10:00:01Z")) == ["1"]
    assert listed_after(client.delete(f"{entry}?timestamp=1577872800")) == ["1"]
    assert listed_after(client.delete(f"{entry}?timestamp=1577872802")) == []
    assert listed_after(add(now_ms() // 1000 + 8 * 3600)) == ["1"]
    assert listed_after(client.delete(entry)) == []
    for bad in "soon", "-1", "1e300", "nan", now_ms() // 1000 + 2 * 86_400:
        assert client.delete(f"{entry}?timestamp={bad}").json["message"].startswith("timestamp ")
