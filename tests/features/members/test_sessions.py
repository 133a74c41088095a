"""A member's cookie is worth what its row is."""

import pytest

from reelrank.db.database import Database
from reelrank.domain.errors import Unavailable
from tests.features.reviews.support import KEY
from tests.webapp.helpers import vote_form, words


def signed_in(client, user_id="u0"):
    client.get(client.post(f"/api/users/{user_id}/sign-in", headers=KEY).json["url"])
    return client


def with_cookie_of(source, client):
    name = source.application.config["SESSION_COOKIE_NAME"]
    client.set_cookie(name, source.get_cookie(name).value)
    return client


@pytest.mark.parametrize("ending", ["sign-out", "erasure", "merge", "another's sign-in"])
def test_a_cookie_is_dead_once_its_session_has_ended(new_client, published, worker, ending):
    client, other_device = (signed_in(new_client(api_key="key")) for _ in range(2))
    public, private = (with_cookie_of(client, new_client(api_key="key", public_reads=one)) for one in (True, False))
    form = vote_form(public) | {"rating": 1}
    assert "Signed in as u0" in words(private.get("/me"))
    if ending == "sign-out":
        client.post("/sign_out", data=vote_form(client))
    elif ending == "erasure":
        client.delete("/api/users/u0", headers=KEY)
    elif ending == "merge":
        client.post("/api/users/u0/merge", json={"into": "u1"}, headers=KEY)
    else:
        signed_in(client, "bob")
    assert (private.get("/me").status_code, public.post("/movie_ratings", data=form).status_code) == (401, 400)
    assert "You have not rated anything" in words(public.get("/me"))
    assert ("Signed in as u0" in words(other_device.get("/me"))) == (ending not in ("erasure", "merge"))


@pytest.mark.parametrize("is_member", [True, False])
def test_of_the_cookies_from_before_sessions_only_visitors_stand(client, is_member):
    with client.application.app_context(), client.session_transaction() as session:
        session.update(visitor="u0", sent=[[1, 4.0, 2 * 10**12]], **{"is_member": True} if is_member else {})
    assert ("4 in all" in words(client.get("/me"))) == (not is_member)


def test_while_the_database_is_away_a_host_goes_by_what_it_last_saw(new_client, published, monkeypatch):
    def away(*_):
        raise Unavailable("database", "It is away.")

    member, leaver = signed_in(new_client()), signed_in(new_client(), "u1")
    other_worker, replayed, newcomer = (with_cookie_of(one, new_client()) for one in (member, leaver, member))
    leaver.post("/sign_out", data=vote_form(leaver))
    form = vote_form(other_worker) | {"rating": 1}
    with monkeypatch.context() as outage:
        outage.setattr(Database, "_migrated_engine", away)
        assert "Signed in as u0" in words(other_worker.get("/me"))
        assert other_worker.post("/movie_ratings", data=form).status_code == 303
        assert "You have not rated anything" in words(replayed.get("/me"))
        for path in published.runtime.home.sessions.parent.glob("sessions.*"):
            path.unlink()  # as on a host that has never seen them
        page = newcomer.get("/movie_ratings?movie_id=1")
        assert (page.status_code, "Signed in" in words(page), "Set-Cookie" in page.headers) == (200, False, False)
        assert newcomer.post("/movie_ratings", data=form).status_code == 503
    assert "Signed in as u0" in words(with_cookie_of(newcomer, new_client()).get("/me"))
