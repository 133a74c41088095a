"""Every route against every scope. A route that is not in the table fails the first test."""

import re

import pytest

from reelrank.webapp.auth.api_keys import SCOPES, create_key

# Who is let in first. `open` and `public` are anyone, and differ only when public reads are closed.
ROUTES = {
    "open": """
        GET /healthz; GET /livez; GET /openapi.json; GET /sign_in; GET /static/FILENAME; GET /static/plotly.min.js
        GET /static/site/accent.css; GET /static/site/logo; POST /sign_out
        GET /robots.txt; GET /sitemap.xml; GET /sitemap-PART.xml
    """,
    "public": """
        GET /; GET /movie_ratings; POST /movie_ratings; GET /movie_rankings
        GET /for_you; POST /for_you; POST /api/recommendations; POST /api/predictions
        GET /me/import; POST /me/import
        GET /me/watchlist; POST /me/watchlist; GET /me/watches; POST /me/watches; GET /me/dismissed; POST /me/dismissed
        GET /shelves; GET /me; GET /api/movies/MOVIE_ID/timeline; GET /api/movies/MOVIE_ID/breakdown
        GET /api/movies/MOVIE_ID/score
        POST /movie_reviews; POST /movie_reviews/REVIEW_ID/helpful; POST /movie_reviews/REVIEW_ID/report
        GET /api/genres; GET /api/rankings; GET /api/movies; GET /api/movies/MOVIE_ID; GET /api/movies/MOVIE_ID/similar
        GET /reviews; POST /reviews; GET /reviews/meta; PUT /reviews/REVIEW_ID/helpful; POST /reviews/REVIEW_ID/helpful
        PUT /reviews/REVIEW_ID/report; POST /reviews/REVIEW_ID/report
    """,
    "read": """
        GET /api/ratings/USER_ID/MOVIE_ID; GET /api/users/USER_ID; GET /api/users/USER_ID/ratings
        GET /api/users/USER_ID/watches; GET /api/users/USER_ID/watchlist; GET /api/users/USER_ID/dismissed
        GET /api/users/USER_ID/export; GET /api/users/USER_ID/recommendations; GET /recommend/USER_ID
        GET /api/users/USER_ID/predictions
        GET /api/changes
    """,
    "write": """
        POST /api/ratings; DELETE /api/ratings/USER_ID/MOVIE_ID; POST /api/watches; DELETE /api/watches/USER_ID/MOVIE_ID
        PUT /api/users/USER_ID/watchlist/MOVIE_ID; DELETE /api/users/USER_ID/watchlist/MOVIE_ID
        PUT /api/users/USER_ID/dismissed/MOVIE_ID; DELETE /api/users/USER_ID/dismissed/MOVIE_ID
        PATCH /api/users/USER_ID; POST /api/users/USER_ID/merge; POST /api/users/USER_ID/sign-in
    """,
    "write or editor": "POST /api/events",
    "editor": """
        PATCH /api/movies/MOVIE_ID; GET /api/movies/MOVIE_ID/history
        POST /api/movies/MOVIE_ID/merge; DELETE /api/movies/MOVIE_ID/merge
        GET /edit; POST /edit; GET /edit/new; GET /moderation; POST /moderation/REVIEW_ID
    """,
    "admin": """
        PUT /api/users/USER_ID/ban; DELETE /api/users/USER_ID/ban; DELETE /api/users/USER_ID
        GET /dashboard; GET /dashboard/data; POST /dashboard/alerts; GET /metrics
        POST /dashboard/dismissals; POST /dashboard/experiments
    """,
}
ADMITTED = {
    "public": {"read", "write", "editor", "admin"},  # once public reads are closed
    "read": {"read", "write", "admin"},
    "write": {"write", "admin"},
    "write or editor": {"write", "editor", "admin"},
    "editor": {"editor", "admin"},
    "admin": {"admin"},
}
TABLE = {route.strip(): least for least, text in ROUTES.items() for route in re.split("[;\n]", text) if route.strip()}


def test_the_table_has_every_route(new_client):
    routes = {
        f"{method} {re.sub(r'<[^>]*:([a-z_]+)>', lambda match: match[1].upper(), rule.rule)}"
        for rule in new_client().application.url_map.iter_rules()
        for method in rule.methods - {"HEAD", "OPTIONS"}
    }
    assert routes == TABLE.keys()


@pytest.mark.parametrize("public_reads", [True, False])
def test_each_scope_gets_just_its_own_routes(new_client, published, worker, public_reads):
    keys = {None: None, "wrong": "rrk_0"} | {
        scope: create_key(published.runtime.database, scope, scope) for scope in SCOPES
    }
    client, found, expected = new_client(public_reads=public_reads), {}, {}
    for route, least in TABLE.items():
        method, path = route.replace("FILENAME", "site.css").split()
        path = re.sub("[A-Z]+_ID", "1", path)
        is_open = least == "open" or (least == "public" and public_reads)
        for name, key in keys.items():
            status = client.open(
                path, method=method, headers={"Authorization": f"Bearer {key}"} if key else {}
            ).status_code
            found[route, name] = status if status in (401, 403) or status >= 500 else "let in"
            is_enough = is_open or name in ADMITTED[least]
            expected[route, name] = "let in" if is_enough else 403 if name in SCOPES else 401
    assert found == expected


@pytest.mark.parametrize("trusted_proxies", ["", "127.0.0.1"])
def test_without_keys_no_scope_is_open_to_another_name_or_through_a_proxy(new_client, published, trusted_proxies):
    client = new_client(trusted_proxies=trusted_proxies)
    hosts = "films.example", "localhost.films.example:8000"
    forwarded = {"X-Forwarded-For": "127.0.0.1", "X-Forwarded-Host": "localhost", "X-Real-IP": "192.0.2.1"}
    forwarded |= {"Forwarded": "for=192.0.2.1", "Via": "1.1 proxy"}
    indirect = [{"HTTP_HOST": host} for host in hosts] + [{"REMOTE_ADDR": "192.0.2.1"}]
    indirect += [{f"HTTP_{name.upper().replace('-', '_')}": value} for name, value in forwarded.items()]
    for route in (route for route, least in TABLE.items() if least not in ("open", "public")):
        method, path = re.sub("[A-Z]+_ID", "1", route).split()
        for environ in indirect:
            answer = client.open(path, method=method, environ_overrides=environ)
            assert (answer.status_code, "reelrank keys create" in answer.text) == (403, True), (route, environ)
    assert client.get("/movie_rankings", headers={"Host": "films.example"} | forwarded).status_code == 200
    for host in "localhost:8000", "127.0.0.1", "[::1]:8000":
        assert client.get("/api/users/u0/ratings", headers={"Host": host}).status_code == 200
