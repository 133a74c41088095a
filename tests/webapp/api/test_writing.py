import json
from urllib.parse import quote

from hypothesis import given
from hypothesis import strategies as st

from reelrank.domain.scale import HALF_STARS, Scale
from tests.webapp.catalogue import MOVIES, ODD_IDS
from tests.webapp.helpers import logged, rating


def post_text(client, text, **options):
    return client.post("/api/ratings", data=text, content_type="application/json", **options)


def test_rate_rerate_and_withdraw(client, published):
    def served():
        published.drain()
        movie = client.get("/api/movies/6").json
        return movie["count"], movie["average"]

    response = client.post("/api/ratings", json=rating(user_id=7, movie_id=6, rating=5))
    assert (response.status_code, response.json["accepted"]) == (202, 1)
    assert served() == (1, 5.0)
    client.post("/api/ratings", json=[rating(user_id="7", movie_id="6", rating=given) for given in (4, 3, 2)])
    assert served() == (1, 2.0)
    assert client.delete("/api/ratings/7/6").status_code == 202
    assert served() == (0, None)


def test_timestamps_and_movies_outside_the_catalogue(client, published):
    stamps = {"new": 1514764800.5, "newer": "2018-01-01T02:00:01+02:00"}
    client.post("/api/ratings", json=[rating(movie_id=movie, timestamp=stamp) for movie, stamp in stamps.items()])
    published.drain()
    assert client.get("/api/users/ann/ratings").json["results"] == [
        {"movie_id": "newer", "title": None, "rating": 3.5, "timestamp": "2018-01-01T00:00:01.000Z"},
        {"movie_id": "new", "title": None, "rating": 3.5, "timestamp": "2018-01-01T00:00:00.500Z"},
    ]


def test_any_id_can_rate_and_withdraw(client, published):
    for odd in ODD_IDS:
        escaped = quote(odd, safe="")
        client.post("/api/ratings", json=[rating(user_id=odd, movie_id=movie_id) for movie_id in (odd, "1")])
        assert client.delete(f"/api/ratings/{escaped}/{escaped}").status_code == 202
        published.drain()
        assert [vote["movie_id"] for vote in client.get(f"/api/users/{escaped}/ratings").json["results"]] == ["1"]


def test_a_bad_field_is_named_and_nothing_is_kept(client, published):
    faults = {
        "rating": [True, None, "4", 5.5, 0, 3.3, float("nan"), float("inf"), 10**400, [4]],
        "user_id": ["", " ", None, True, 1.5, "a\0b", "\ud800", "x" * 201, {}],
        "movie_id": ["", False, "a\nb", 10**300],
        "timestamp": ["soon", -1, 1e300, float("nan"), True, "9999-12-31", "\ud800", 10**400],
    }
    for field, values in faults.items():
        for value in values:
            for body, name in (rating(**{field: value}), field), ([rating(), rating(**{field: value})], f"[1].{field}"):
                response = post_text(client, json.dumps(body))
                assert (response.status_code, response.json["message"].split()[0]) == (400, name), value
    message = client.post("/api/ratings", json=[rating(), {"user_id": "a", "rating": 1}]).json["message"]
    assert "[1]" in message
    assert "movie_id" in message
    assert logged(published) == 0


def test_a_bad_body_is_refused(client, published):
    too_many = json.dumps([rating()] * 10_001)
    for body in "", "{", "null", "[]", "[" * 100_000, "9" * 5000, b"\xff\xfe\xfd", '{"\\ud800": 1}', too_many:
        response = post_text(client, body)
        assert (response.status_code, "body" in response.json["message"]) == (400, True), body[:20]
    assert post_text(client, "[[]]").json["message"].startswith("[0] is not valid")
    response = post_text(client, " " * (5 << 20))
    assert (response.status_code, "4,194,304 bytes" in response.json["message"]) == (413, True)
    chunked = {"headers": {"Transfer-Encoding": "chunked"}, "environ_overrides": {"wsgi.input_terminated": True}}
    assert post_text(client, json.dumps(rating()) + " " * (5 << 20), **chunked).status_code == 413
    assert logged(published) == 0


def test_no_json_gives_a_server_error(new_client):
    client = new_client(writes_per_minute=10_000)
    scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text("1.-T: é\0\ud800")
    values = scalars | st.lists(scalars, max_size=2)

    @given(st.dictionaries(st.sampled_from(["user_id", "movie_id", "rating", "timestamp", "other"]), values))
    def check(changes):
        assert post_text(client, json.dumps(rating(**changes))).status_code in (202, 400)

    check()


def test_the_first_good_rating_settles_the_scale_of_an_empty_home(new_client, master, site):
    client = new_client()
    assert client.post("/api/ratings", json=rating(rating=7)).status_code == 400
    assert master.manifest().scale is None
    assert client.post("/api/ratings", json=rating()).status_code == 202
    assert (master.manifest().scale, logged(site)) == (HALF_STARS, 1)


def test_the_live_generation_gives_the_scale_when_the_manifest_has_none(new_client, master, site):
    site.publish(MOVIES, scale=Scale.parse("0:10:1"))
    client = new_client()
    assert client.post("/api/ratings", json=rating(rating=3.5)).status_code == 400
    assert client.post("/api/ratings", json=rating(rating=0)).status_code == 202
    assert master.manifest().scale == Scale.parse("0:10:1")
