import pytest

from reelrank.app import create_app, load_settings
from tests.support.commands import invoke, invoke_json
from tests.webapp.helpers import rating


def make(settings, name, *flags, scope="write"):
    return {"Authorization": f"Bearer {invoke_json(settings, 'keys', 'create', name, '--scope', scope, *flags)['key']}"}


def vote(client, key=None):
    return client.post("/api/ratings", json=rating(), headers=key).status_code


def test_keys_overlap_and_are_revoked_without_a_restart(client, settings):
    assert vote(client) == 202
    old, new = make(settings, "old"), make(settings, "new")
    assert [vote(client, key) for key in (None, old, new)] == [401, 202, 202]
    invoke(settings, "keys", "revoke", "old")
    assert [vote(client, key) for key in (old, new)] == [401, 202]
    invoke(settings, "keys", "revoke", "new")
    assert [vote(client, key) for key in (None, new)] == [401, 401], "revoking the last must not open the site"


def test_only_a_hash_is_stored_and_the_last_use_is_listed(client, settings):
    used = make(settings, "used")
    make(settings, "idle", scope="read")
    vote(client, used)
    listed = {
        key["name"]: (key["scope"], bool(key["last_used"])) for key in invoke_json(settings, "keys", "list")["keys"]
    }
    assert listed == {"used": ("write", True), "idle": ("read", False)}
    secret = used["Authorization"].split()[1].encode()
    assert [path for path in settings.home.rglob("*") if path.is_file() and secret in path.read_bytes()] == []


def test_a_key_may_have_a_rate_limit(client, settings):
    limited, free = make(settings, "limited", "--rate", 2), make(settings, "free")
    assert [vote(client, key) for key in (limited, limited, limited, free)] == [202, 202, 429, 202]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["create", "used", "--scope", "read"], "There is a key named used"),
        (["create", "a\nb", "--scope", "read"], "The name must be"),
        (["revoke", "unknown"], "no key named"),
    ],
)
def test_mistakes_are_explained(settings, words, cause):
    make(settings, "used")
    assert cause in invoke(settings, "keys", *words, status=1).stderr


def test_a_worker_that_starts_without_the_database_admits_the_same(new_client, published, settings):
    key = make(settings, "site")
    first = new_client()
    assert first.get("/api/users/u0", headers=key).status_code == 200
    for runtime in first.application.extensions["reelrank"].runtime, published.runtime:
        runtime.close()
    (settings.home / "reelrank.sqlite").write_text("not a database" * 100)
    client = new_client()
    assert [client.get("/api/users/u0", headers=headers).status_code for headers in (None, key)] == [401, 200]


def test_a_backup_has_the_keys(published, settings, tmp_path):
    key = make(settings, "site")
    invoke(settings, "backup", tmp_path / "site.tar")
    invoke(restored := load_settings(home=tmp_path / "restored"), "restore", tmp_path / "site.tar", "--no-batch")
    client = create_app(restored).test_client()
    assert [vote(client, headers) for headers in (None, key)] == [401, 202]
