import pytest
from flask_wtf.csrf import generate_csrf

from reelrank.webapp.auth.access import needs


@pytest.fixture
def guarded(new_client):
    def make(**changes):
        client = new_client(**changes)
        view = needs("operator")(lambda: generate_csrf())
        client.application.add_url_rule("/guarded", view_func=view, methods=["GET", "POST"])
        return client

    return make


def test_the_key_comes_as_a_bearer_token_or_a_password(guarded):
    client = guarded(api_key="clé")
    refusal = client.get("/guarded")
    assert (refusal.status_code, refusal.www_authenticate.type) == (401, "basic")
    assert client.get("/guarded", auth=("clé", "wrong")).status_code == 401
    assert client.get("/guarded", auth=("anyone", "clé")).status_code == 200
    bearer = {"Authorization": "Bearer " + "clé".encode().decode("latin-1")}
    assert client.post("/guarded", headers=bearer).status_code == 200


@pytest.mark.parametrize("key", [None, "key"])
def test_a_browsers_form_needs_its_token(guarded, key):
    client, login = guarded(api_key=key), ("", "key")
    token = client.get("/guarded", auth=login).text
    assert client.post("/guarded", auth=login).status_code == 400
    assert client.post("/guarded", auth=login, data={"csrf_token": token}).status_code == 200


def test_without_a_key_the_pages_answer_only_to_a_loopback_name(guarded):
    assert guarded().get("/guarded", headers={"Host": "rebound.example"}).status_code == 403


def test_health_names_the_database(new_client, settings):
    assert new_client().get("/healthz").json["database"] == "ok"
    for path in settings.home.glob("reelrank.sqlite*"):
        path.unlink()
    (settings.home / "reelrank.sqlite").write_text("not a database" * 100)
    health = new_client().get("/healthz")
    assert (health.status_code, health.json["database"], health.json["log"]) == (503, "down", "ok")
