import re
from urllib.parse import quote

import pytest

from reelrank.domain.scale import Scale
from tests.webapp.catalogue import MOVIES, ODD_IDS, VOTES


def ids(response):
    return [movie["movie_id"] for movie in response.json["results"]]


def test_a_movie(client):
    response = client.get("/api/movies/1")
    assert response.json == {
        "movie_id": "1",
        "imdb_id": "tt0133093",
        "title": "The Matrix",
        "year": 1999,
        "genres": ["Action", "Sci-Fi"],
        "overview": "A rude awakening.",
        "runtime": 136,
        **dict.fromkeys(["tmdb_id", "release_date", "poster_url"]),
        **{name: [] for name in ("directors", "cast", "tags")},
        "type": "movie",
        "original_title": None,
        "titles": {},
        "attributes": {},
        "hidden": False,
        "count": 30,
        "average": 4.6667,
        "histogram": {str(halves / 2): 0 for halves in range(1, 11)} | {"4.0": 10, "5.0": 20},
    }
    assert "Set-Cookie" not in response.headers


def test_what_a_movie_lacks_is_null(client):
    movie = client.get("/api/movies/7").json
    assert [movie[field] for field in ("imdb_id", "year", "overview", "runtime", "average")] == [None] * 5
    assert (movie["count"], movie["genres"]) == (0, [])


def test_the_histogram_follows_the_scale(site, new_client):
    site.publish(MOVIES, [("u", "1", 0, 1)], scale=Scale.parse("0:10:1"))
    movie = new_client().get("/api/movies/1").json
    assert movie["histogram"] == {f"{rating}.0": int(rating == 0) for rating in range(11)}
    assert movie["average"] == 0


def test_any_id_fits_in_a_path(client):
    assert [client.get(f"/api/movies/{quote(odd, safe='')}").json.get("movie_id") for odd in ODD_IDS] == ODD_IDS
    assert client.get("/api/movies/a/b").json["movie_id"] == "a/b"


def test_search_and_lookup(client):
    assert ids(client.get("/api/movies?q=Matrix, The (1999)")) == ["1", "2"]
    assert ids(client.get("/api/movies?q=matrix&limit=1")) == ["1"]
    assert ids(client.get("/api/movies?ids=5,none,1&ids=a/b")) == ["5", "1", "a/b"]
    for nothing in "q=", "ids=", "q=%00", "q=%ED%A0%80", "q=(((":
        assert ids(client.get(f"/api/movies?{nothing}")) == []


def test_a_read_is_the_same_from_a_page(client):
    for path in "/api/movies/1", "/api/movies/none", "/api/rankings", "/reviews?product_id=1":
        plain, from_page = (
            client.get(path, headers={"X-Request-ID": "same"} | origin)
            for origin in ({}, {"Origin": "http://localhost"})
        )
        assert (plain.status, plain.data, plain.headers) == (from_page.status, from_page.data, from_page.headers)


def test_genres(client):
    assert client.get("/api/genres").json == {"results": ["Action", "Comedy", "Drama", "Sci-Fi", "Western"]}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", ["1", "3", "5", "2"]),
        ("by=average", ["3", "1", "5", "2"]),
        ("order=Worst&genre=sci-fi", ["2", "1"]),
        ("min_votes=2&genre=", ["1", "2"]),
        ("min_votes=" + "9" * 30, []),
        ("genre=Opera", []),
        ("genre=sci-fi&order=WORST&limit=1&min_votes=&_other=1", ["2"]),
    ],
)
def test_rankings(client, query, expected):
    assert ids(client.get(f"/api/rankings?{query}")) == expected


def test_a_cursor_outlives_a_rebuild_until_its_generation_is_dropped(client, published):
    first = client.get("/api/rankings?limit=3").json
    published.publish(MOVIES, VOTES[:1])
    second = client.get("/api/rankings", query_string={"cursor": first["next"]})
    movie = {"movie_id": "2", "title": "The Matrix Reloaded", "year": 2003, "poster_url": None}
    assert second.json == {
        "results": [{"rank": 4, "count": 2, "average": 2.5, "score": 3.4259} | movie],
        "next": None,
        "total": 4,
    }
    published.generations.drop_retired(0)
    assert client.get("/api/rankings", query_string={"cursor": first["next"]}).status_code == 410


def test_a_users_ratings_are_paged_newest_first(client):
    first = client.get("/api/users/u0/ratings?limit=1").json
    assert first["results"] == [
        {"movie_id": "5", "title": "Amélie", "rating": 4.0, "timestamp": "1970-01-01T00:00:04.000Z"}
    ]
    assert ids(client.get("/api/users/u0/ratings", query_string={"cursor": first["next"]})) == ["3", "2", "1"]
    assert client.get("/api/users/nobody/ratings").json == {"results": [], "next": None}


def test_a_bad_request_names_its_fault(client):
    for path, status, named in [
        ("/api/movies/none", 404, "movie_id"),
        ("/api/movies/%00%FF", 404, "movie_id"),
        ("/api/movies", 400, "q or ids"),
        ("/api/movies?q=a&ids=1", 400, "q or ids"),
        ("/api/movies?q=" + "a" * 501, 400, "q:"),
        ("/api/movies?ids=" + "1," * 1001, 400, "ids"),
        ("/api/rankings?limit=1001", 400, "limit"),
        ("/api/rankings?limit=0", 400, "limit"),
        ("/api/rankings?min_votes=many", 400, "min_votes"),
        ("/api/rankings?order=up", 400, "order"),
        ("/api/rankings?by=luck", 400, "by"),
        ("/api/rankings?days=61", 400, "days"),
        ("/api/rankings?page=0", 400, "page"),
        ("/api/rankings?year_from=soon", 400, "year_from"),
        ("/api/rankings?cursor=é", 400, "cursor"),
        ("/api/users/u0/ratings?cursor=AAAA", 400, "cursor"),
        ("/api/users/%00/ratings", 400, "user_id"),
        ("/api", 404, "not found"),
        ("/api/ratings", 405, "method"),
    ]:
        response = client.get(path)
        assert (response.status_code, named in response.json["message"]) == (status, True), path


def test_openapi_describes_every_json_route(client):
    response = client.get("/openapi.json")
    spec = response.json
    rules = [rule.rule for rule in client.application.url_map.iter_rules() if rule.rule.startswith("/api/")]
    reviews = {f"/reviews{path}" for path in ("", "/meta", "/{review_id}/helpful", "/{review_id}/report")}
    assert set(spec["paths"]) == {
        "/healthz",
        "/livez",
        *reviews,
        *(re.sub(r"<\w+:(\w+)>", r"{\1}", rule) for rule in rules),
    }
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', response.text)) == set(spec["components"]["schemas"])
    assert set(spec["components"]["schemas"]["MovieDetails"]["properties"]) == set(client.get("/api/movies/1").json)
    assert "min_votes" in [parameter["name"] for parameter in spec["paths"]["/api/rankings"]["get"]["parameters"]]
    assert "requestBody" in spec["paths"]["/api/ratings"]["post"]
    assert client.get("/docs").status_code == 404
