"""Putting the site inside another: CORS, caching, a path prefix and its own look."""

import re

import pytest

from tests.webapp.helpers import rating, vote_form

SHOP = {"Origin": "https://shop.example"}
PROXIED = {"X-Forwarded-Prefix": "/films/", "X-Forwarded-Proto": "https", "X-Forwarded-Host": "shop.example"}


def test_only_named_origins_may_call_the_api(new_client, published):
    client = new_client(api_origins="https://Shop.example/", api_key="key")
    asking = {"Access-Control-Request-Method": "PATCH", "Access-Control-Request-Headers": "authorization"}
    preflight = client.options("/api/movies/1", headers=SHOP | asking)
    assert (preflight.status_code, preflight.headers["Access-Control-Allow-Headers"]) == (200, "authorization")
    assert "PATCH" in preflight.headers["Access-Control-Allow-Methods"]
    for path in "/api/movies/1", "/api/movies/unknown", "/api/users/u0":
        assert client.get(path, headers=SHOP).headers["Access-Control-Allow-Origin"] == SHOP["Origin"]
    for path, origin in ("/api/movies/1", "https://shop.example.evil.example"), ("/movie_rankings", SHOP["Origin"]):
        assert "Access-Control-Allow-Origin" not in client.get(path, headers={"Origin": origin}).headers
    assert "Origin" in client.get("/api/movies/1").vary


@pytest.mark.parametrize(("origins", "status"), [("https://shop.example", 202), ("*", 403), ("", 403)])
def test_without_keys_only_an_origin_that_is_spelled_out_may_write(new_client, published, origins, status):
    assert new_client(api_origins=origins).post("/api/ratings", json=rating(), headers=SHOP).status_code == status


def test_public_reads_may_be_kept_and_a_voters_own_may_not(new_client, published):
    client = new_client(cache_seconds=30)
    first = client.get("/api/movies/1")
    known = {"If-None-Match": f"W/{first.headers['ETag']}"}
    again = client.get("/api/movies/1", headers=known)
    assert (again.status_code, again.data, again.headers["Cache-Control"]) == (304, b"", "public, max-age=30")
    client.post("/api/ratings", json=rating())
    published.drain()
    assert client.get("/api/movies/1", headers=known).json["count"] == first.json["count"] + 1
    controls = {
        "/api/ratings/ann/1": "no-store",
        "/api/users/ann/recommendations": "no-store",
        "/api/movies/unknown": "no-store",
        "/healthz": "no-store",
        "/reviews?product_id=1": "no-cache",
        "/movie_ratings?movie_id=1": "private, no-cache",
    }
    assert {path: client.get(path).headers["Cache-Control"] for path in controls} == controls
    keyed = new_client(cache_seconds=30, api_key="key").get("/api/movies/1", headers={"Authorization": "Bearer key"})
    assert keyed.headers["Cache-Control"] == "private, no-cache"


def test_behind_a_trusted_proxy_every_address_has_the_prefix(new_client, published):
    client = new_client(trusted_proxies="127.0.0.1", api_key="key")
    headers = PROXIED | {"Authorization": "Bearer key"}
    pages = "movie_ratings", "movie_ratings?movie_id=1", "movie_rankings", "for_you", "edit", "edit?movie_id=1"
    for page in *pages, "dashboard", "moderation", "nothing":
        own = re.findall(r'(?<!value)="(/[^"]*)"', client.get(f"/{page}", headers=headers).text)
        assert own
        assert [address for address in own if not address.startswith("/films/")] == [], page
    assert client.get("/", headers=PROXIED).location == "/films/movie_ratings"
    assert client.get("/openapi.json", headers=PROXIED).json["servers"] == [{"url": "/films"}]
    link = client.post("/api/users/ann/sign-in?next=/for_you", headers=headers).json["url"]
    arrival = client.get(link.removeprefix("https://shop.example/films"), headers=PROXIED)
    assert arrival.location == "/films/for_you"
    assert {"Path=/films", "Secure"} < set(arrival.headers["Set-Cookie"].split("; "))


@pytest.mark.parametrize(
    ("trusted", "prefix"), [("", "/films"), ("10.0.0.1", "/films"), ("127.0.0.1", "//evil.example")]
)
def test_any_other_prefix_is_ignored(new_client, trusted, prefix):
    assert (
        new_client(trusted_proxies=trusted).get("/", headers={"X-Forwarded-Prefix": prefix}).location
        == "/movie_ratings"
    )


def test_a_site_has_its_own_name_logo_colour_and_templates(new_client, published, tmp_path):
    (tmp_path / "logo.png").write_bytes(b"\x89PNG")
    (tmp_path / "footer.html").write_text("<footer>Kino {{ 1 + 1 }}</footer>")
    look = {"site_name": "Kino & <Co>", "accent_colour": "#0a66c2", "site_logo": tmp_path / "logo.png"}
    client = new_client(template_folder=tmp_path, **look)
    page = client.get("/movie_rankings").text
    for part in "· Kino &amp; &lt;Co&gt;</title>", "<footer>Kino 2</footer>", "/static/site/accent.css":
        assert part in page
    assert client.get("/static/site/logo").data == b"\x89PNG"
    assert "#0a66c2" in client.get("/static/site/accent.css").text
    assert client.post("/movie_ratings", data=vote_form(client) | {"rating": 4}).status_code == 303
