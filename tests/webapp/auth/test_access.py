import pytest

from reelrank.app import create_app
from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import now_ms
from reelrank.webapp.request import clients
from tests.webapp.helpers import logged, rating, vote_form

KEY = "open-sesame"

pytestmark = pytest.mark.usefixtures("published")


def page_vote(client, peer="127.0.0.1", forwarded=None):
    return client.post(
        "/movie_ratings",
        data=vote_form(client) | {"rating": "4"},
        environ_base={"REMOTE_ADDR": peer},
        headers={"X-Forwarded-For": forwarded} if forwarded else {},
    ).status_code


def test_the_key_guards_writes_and_users(new_client, published):
    client = new_client(api_key=KEY, writes_per_minute=1)
    guarded = ("POST", "/api/ratings"), ("DELETE", "/api/ratings/ann/1"), ("GET", "/api/users/ann/ratings")

    def statuses(authorization):
        headers = {"Authorization": authorization} if authorization else {}
        return [client.open(path, method=verb, json=rating(), headers=headers).status_code for verb, path in guarded]

    for wrong in None, "Bearer", "Bearer nope", "Bearer é", f"Basic {KEY}", KEY:
        assert statuses(wrong) == [401, 401, 401]
    assert logged(published) == 0
    assert statuses(f"Bearer {KEY}") == [202, 202, 200]
    assert client.get("/api/movies/1").status_code == 200


def test_pages_work_without_ever_seeing_the_key(new_client):
    client = new_client(api_key=KEY)
    assert page_vote(client) == 303
    assert KEY not in client.get("/movie_ratings?movie_id=1").text
    assert client.post("/api/ratings", json=rating()).status_code == 401


def test_another_site_cannot_write_to_a_keyless_api(client, published):
    for origin, host in ("https://other.test", "localhost"), ("null", "localhost"), ("http://own.test", "own.test"):
        headers = {"Origin": origin, "Host": host}
        assert client.post("/api/ratings", json=rating(), headers=headers).status_code == 403
        assert client.delete("/api/ratings/u0/1", headers=headers).status_code == 403
    assert client.post("/api/ratings", data="{}", content_type="text/plain").status_code == 415
    assert logged(published) == 0
    assert client.post("/api/ratings", json=rating(), headers={"Origin": "http://localhost"}).status_code == 202


def test_a_form_needs_its_own_visitors_token(new_client, published):
    owner, stranger, newcomer = new_client(), new_client(), new_client()
    form = vote_form(owner) | {"rating": "4"}
    vote_form(stranger)
    for client, token in (stranger, form["csrf_token"]), (newcomer, form["csrf_token"]), (owner, ""), (owner, "é.é.é"):
        assert client.post("/movie_ratings", data=form | {"csrf_token": token}).status_code == 400
    assert logged(published) == 0


def test_a_cookie_holds_in_every_worker_unless_it_is_altered(new_client):
    first, second = new_client(), new_client()
    form = vote_form(first) | {"rating": "4"}
    cookie = first.get_cookie(first.application.config["SESSION_COOKIE_NAME"])
    assert (cookie.http_only, cookie.same_site, cookie.secure) == (True, "Lax", False)
    for value, status in (cookie.value, 303), (cookie.value.rpartition(".")[0] + ".forged", 400):
        second.set_cookie(cookie.key, value)
        assert second.post("/movie_ratings", data=form).status_code == status


def test_the_cookie_is_secure_behind_a_trusted_https_proxy(new_client):
    for proxies, is_secure in ("127.0.0.1", True), ("", False):
        page = new_client(trusted_proxies=proxies).get(
            "/movie_ratings?movie_id=1", headers={"X-Forwarded-Proto": "https"}
        )
        assert ("; Secure" in page.headers["Set-Cookie"]) == is_secure


def test_one_user_is_limited_across_workers_for_a_minute(new_client, published, monkeypatch):
    first, second = new_client(writes_per_minute=2), new_client(writes_per_minute=2)
    assert first.post("/api/ratings", json=[rating()] * 5).status_code == 202
    assert second.delete("/api/ratings/ann/1").status_code == 202
    refusal = first.post("/api/ratings", json=[rating(user_id="bob"), rating()])
    assert (refusal.status_code, "ann" in refusal.json["message"]) == (429, True)
    assert 0 < int(refusal.headers["Retry-After"]) <= 60
    assert logged(published) == 6
    monkeypatch.setattr(clients, "now_ms", lambda: now_ms() + 60_000)
    assert first.post("/api/ratings", json=rating()).status_code == 202


def test_a_local_script_may_write_for_any_number_of_users(new_client):
    client = new_client(writes_per_minute=2)
    assert [client.post("/api/ratings", json=rating(user_id=user)).status_code for user in range(3)] == [202] * 3


def test_a_visitor_cannot_escape_the_limit_by_moving(new_client):
    client = new_client(writes_per_minute=1)
    assert [page_vote(client, peer) for peer in ("192.0.2.1", "192.0.2.2")] == [303, 429]


@pytest.mark.parametrize(
    ("peer", "first", "second", "status"),
    [
        ("192.0.2.9", None, None, 429),
        ("192.0.2.9", "192.0.2.1", "192.0.2.2", 429),
        ("10.0.0.1", "192.0.2.1", "192.0.2.2", 303),
        ("10.0.0.1", "192.0.2.1, 10.0.0.2", "192.0.2.2, 10.0.0.2", 303),
        ("10.0.0.1", "192.0.2.1:50", "192.0.2.2:50", 303),
        ("10.0.0.1", "192.0.2.1, 192.0.2.9", "192.0.2.2, 192.0.2.9", 429),
        ("10.0.0.1", "2001:db8::1", "2001:db8::2", 429),
        ("10.0.0.1", "junk", "other junk", 429),
    ],
)
def test_a_new_cookie_shares_the_limit_of_its_address(new_client, peer, first, second, status):
    def vote(forwarded):
        return page_vote(new_client(writes_per_minute=1, trusted_proxies="10.0.0.0/8"), peer, forwarded)

    assert [vote(first), vote(second)] == [303, status]


def test_a_proxy_must_be_an_address(new_client):
    with pytest.raises(ReelrankError, match="trusted_proxies"):
        new_client(trusted_proxies="proxy.test")


def test_every_answer_has_the_security_headers(client):
    for path in "/movie_rankings", "/nowhere", "/api/genres", "/api/nowhere":
        headers = client.get(path).headers
        assert headers["Content-Security-Policy"].startswith("default-src 'none'")
        assert headers["X-Content-Type-Options"] == "nosniff"


def test_deleting_the_cookie_secret_makes_a_new_one(settings):
    first = create_app(settings).config["SECRET_KEY"]
    (settings.home / "web" / "cookie-secret").unlink()
    assert first != create_app(settings).config["SECRET_KEY"] == create_app(settings).config["SECRET_KEY"]
