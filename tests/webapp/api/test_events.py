"""`POST /api/events` takes a list whole or not at all, and allows nothing that the records' own routes refuse."""

import pytest

from reelrank.db.job_kinds import BATCH
from reelrank.db.job_queue import JobQueue
from reelrank.domain.errors import Unavailable
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.webapp.auth.api_keys import SCOPES, create_key
from tests.features.reviews.support import listed, post
from tests.webapp.helpers import logged

RATING = {"type": "rating", "user_id": "ann", "movie_id": 1, "rating": 0.5}
PROFILE = {"type": "profile", "user_id": "ann", "fields": {"country": "DE"}}


def edit(movie_id, time_ms=None, **fields):
    return {"type": "edit", "movie_id": movie_id, "fields": fields, "time_ms": time_ms}


def ban(user_id, banned=True, time_ms=None):
    return {"type": "ban", "user_id": user_id, "banned": banned, "time_ms": time_ms}


def records_of(site):
    extent = site.log.extent()
    return list(site.log.decoded(extent.start, extent.end, HALF_STARS))


def test_every_type_is_taken_in_one_list_and_in_its_order(client, published):
    body = [
        RATING | {"rating": 5},
        RATING,
        {"type": "withdrawal", "user_id": "u1", "movie_id": "1"},
        {"type": "watchlist", "user_id": "ann", "movie_id": "2", "time_ms": 1_514_764_800_000, "v": 1},
        PROFILE,
        ban("u2"),
        edit("new", title="Pilot (2020)", type="series", attributes={"age": 12}, titles={"de": "Anfang"}),
        edit("new", runtime=50, attributes={"free": True}),
        edit("6", merged_into="new"),
    ]
    answer = client.post("/api/events", json=body)
    assert (answer.status_code, answer.json["accepted"], answer.json["dropped"]) == (202, len(body), 0)
    published.drain()
    movie = client.get("/api/movies/1", query_string={"after": answer.json["receipt"]}).json
    assert (movie["count"], movie["histogram"]["0.5"]) == (29, 1)
    assert client.get("/api/users/ann/watchlist").json["results"][0]["timestamp"].startswith("2018-01-01")
    [(new, *_)] = published.queries.live().movies(["6"])
    assert (new.title, new.year, new.type, new.runtime) == ("Pilot", 2020, "series", 50)
    assert (new.attributes, new.titles) == ({"age": 12, "free": True}, {"de": "Anfang"})
    assert len(client.get("/api/movies/new/history").json["results"]) == 3
    assert JobQueue(published.runtime.database).pending(BATCH)
    assert {"country": "DE"} in [getattr(one, "fields", None) for one in records_of(published)]


def test_one_fault_refuses_the_whole_list_and_is_named(client, published):
    post(client, user_id="u2")
    before, ahead = logged(published), now_ms() + 2 * DAY_MS
    for faulty, status, start in [
        (7, 400, "[3] is not valid"),
        ({"type": "like"}, 400, "[3].type must be one of"),
        (RATING | {"rating": 7}, 400, "[3].rating must be"),
        (RATING | {"v": 2}, 400, "[3].v "),
        (RATING | {"time_ms": ahead, "received_ms": ahead}, 400, "[3].time_ms is more than a day"),
        (PROFILE | {"fields": {"age": -1}}, 400, "[3].age must be"),
        (ban(""), 400, "[3].user_id"),
        (ban("u3", time_ms=-1), 400, "[3].time_ms is before"),
        (edit("1"), 400, "[3].fields are missing"),
        (edit("1", poster_url="javascript:alert(1)"), 400, "[3].poster_url"),
        (edit("1", ahead, year=2000), 400, "[3].time_ms"),
        (edit("unknown", year=2000), 400, "[3] is not valid: No movie has the id unknown"),
        (edit("1", merged_into="unknown"), 400, "[3] is not valid: No movie has the id unknown"),
        (edit("1", merged_into=[]), 400, "[3].merged_into"),
        (edit("4", merged_into="3"), 409, "[3] cannot be done"),
    ]:
        answer = client.post("/api/events", json=[RATING, ban("u2"), edit("3", merged_into="4"), faulty])
        assert (answer.status_code, answer.json["message"][: len(start)]) == (status, start)
    assert (logged(published), len(listed(client))) == (before, 1)
    assert client.get("/api/movies/3/history").json["results"] == []
    assert published.runtime.master.known_scale() is None
    assert not JobQueue(published.runtime.database).pending(BATCH)


def test_an_edit_that_the_log_did_not_take_is_not_in_the_history(client, monkeypatch):
    def fail(_):
        raise Unavailable("log", "It is away.")

    monkeypatch.setattr(client.application.extensions["reelrank"].log, "append", fail)
    assert client.post("/api/events", json=[edit("1", year=2000), ban("u2")]).status_code == 503
    assert client.get("/api/movies/1/history").json["results"] == []


def test_each_record_needs_the_scope_of_its_own_route(client, published):
    keys = {scope: create_key(published.runtime.database, f"{scope} key", scope) for scope in SCOPES}

    def admitted(*body):
        answers = {
            scope: client.post("/api/events", json=body, headers={"Authorization": f"Bearer {key}"}).status_code
            for scope, key in keys.items()
        }
        assert {*answers.values()} <= {202, 403}
        return [scope for scope, status in answers.items() if status == 202]

    forged = edit("1", year=2000) | {"editor": "someone else"}
    assert admitted(RATING) == admitted(PROFILE) == ["write", "admin"]
    assert admitted(forged) == ["editor", "admin"]
    assert admitted(ban("u2")) == admitted(RATING, forged) == ["admin"]
    assert logged(published) == 9
    assert {one.editor for one in records_of(published) if hasattr(one, "editor")} == {"editor key", "admin key"}


def test_a_time_ahead_counts_as_now_and_a_late_record_loses(client, published):
    soon = now_ms() + DAY_MS // 2
    client.post("/api/events", json=[RATING | {"time_ms": soon, "received_ms": soon}, edit("1", soon, year=2001)])
    client.post("/api/events", json=[RATING | {"rating": 2}, edit("1", year=2002), edit("1", 1000, year=2003)])
    published.drain()
    assert (client.get("/api/ratings/ann/1").json["rating"], client.get("/api/movies/1").json["year"]) == (2, 2002)


@pytest.mark.parametrize("is_applied", [False, True])
def test_reviews_follow_the_ban_that_wins(client, published, is_applied):
    post(client, user_id="u2")
    client.post("/api/events", json=[ban("u2", time_ms=2000), ban("u2", False, 1000)])
    if is_applied:
        published.drain()
    client.post("/api/events", json=[ban("u2", False, 1500)])
    assert not listed(client)
    client.post("/api/events", json=[ban("u2", False, 2500)])
    assert listed(client)


def test_the_rate_limit_and_an_erasure_hold_as_on_the_other_routes(new_client, published, worker):
    client = new_client(writes_per_minute=1)
    assert client.delete("/api/users/u2").status_code == 202
    late = client.post("/api/events", json=[one | {"user_id": "u2", "time_ms": 1000} for one in (RATING, PROFILE)])
    assert (late.json["accepted"], late.json["dropped"]) == (0, 2)
    assert client.post("/api/events", json=[RATING | {"user_id": "u2"}]).status_code == 429


def test_a_list_holds_up_to_ten_thousand(client, published):
    body = [edit(f"m{number}", title="New") for number in range(1000)] + [RATING] * 9000
    assert client.post("/api/events", json=[*body, RATING]).status_code == 400
    assert client.post("/api/events", json=body).json["accepted"] == logged(published) == 10_000
