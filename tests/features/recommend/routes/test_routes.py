import csv
import json
import shutil
import threading
from types import SimpleNamespace

import pytest

from reelrank.app import create_app, load_settings
from reelrank.domain.movies import Movie
from reelrank.features.recommend import routes
from reelrank.features.recommend.lists import catalogue
from reelrank.features.recommend.versions import storage
from tests.features.recommend.clubs import MOVIES, VOTES, on_clubs, register
from tests.features.recommend.helpers import logged_impressions
from tests.support.commands import invoke
from tests.support.web_service import web_service
from tests.webapp.helpers import ruin, words

FORMULA = Movie('new,"one"', "=2+2", 2024, ["Noir"])


@pytest.fixture
def published(site):
    site.publish([*MOVIES, FORMULA], VOTES)
    return site


@pytest.fixture
def registry(registry):
    """With `blend-1` live."""
    registry.promote(register(registry, on_clubs("blend")).label, "a test")
    return registry


@pytest.fixture
def new_client(settings):
    return lambda **changes: create_app(load_settings(**settings.model_dump() | changes)).test_client()


@pytest.fixture
def client(new_client, published):
    return new_client()


@pytest.fixture
def reelrank(settings):
    def run(*arguments, status=0):
        result = invoke(settings, *arguments, status=status)
        return result.output if status else result.stdout

    return run


def listed(client, user="user-0", **asked):
    """The model's label, and the movie ids."""
    answer = client.get(f"/api/users/{user}/recommendations", query_string=asked).json
    return answer["model"], [result["movie_id"] for result in answer["results"]]


def impressions(client, runtime):
    client.application.extensions["recommendations"].impression_log.flush()
    return logged_impressions(runtime)


def seen_by(user):
    return {movie_id for user_id, movie_id, _, _ in VOTES if user_id == user}


def test_without_a_model_the_most_liked_unseen_movies_serve(client):
    model, movie_ids = listed(client, "stranger", n=3)
    assert (model, {movie_id[1:] for movie_id in movie_ids} <= {"0", "1"}) == ("popularity", True)
    answer = client.get("/recommend/user-0")
    assert answer.mimetype == "text/plain"
    assert len(set(answer.text.split(",")) - seen_by("user-0")) == 20


def test_in_a_home_of_watches_the_most_watched_serve(new_client, site):
    site.publish(MOVIES)
    client = new_client()
    watches = [("ann", "W9"), ("bob", "W9"), ("bob", "R5")]
    client.post("/api/watches", json=[{"user_id": user, "movie_id": movie_id} for user, movie_id in watches])
    site.drain()
    assert (listed(client, "cy", n=2)[1], listed(client, "ann", n=1)[1]) == (["W9", "R5"], ["R5"])


def test_a_posted_rating_changes_the_list_and_leaves_it(registry, either_site):
    either_site.publish(MOVIES, VOTES)
    client = create_app(either_site.settings).test_client()

    def after(method, path, **body):
        assert client.open(path, method=method, json=body or None).status_code == 202
        either_site.drain()
        return listed(client, "ann", n=5)

    model, popular = listed(client, "ann", n=5)
    assert model == "popularity"
    model, movie_ids = after("POST", "/api/ratings", user_id="ann", movie_id=popular[0], rating=5)
    assert (model, {movie_id[0] for movie_id in movie_ids}) == ("blend-1", {popular[0][0]})
    assert popular[0] not in movie_ids
    [first] = client.get("/api/users/ann/recommendations?n=1").json["results"]
    assert [reason["movie_id"] for reason in first["because"]] == [popular[0]]

    assert after("DELETE", f"/api/ratings/ann/{popular[0]}") == ("popularity", popular)
    assert popular[0] not in after("POST", "/api/watches", user_id="ann", movie_id=popular[0])[1]


def test_a_history_in_long_packs_gives_the_same_list_and_follows_changes(new_client, site, registry, monkeypatch):
    site.publish(MOVIES, VOTES)
    expected = listed(new_client(), n=100)
    monkeypatch.setattr("reelrank.serving.schema.user_rows.PACK_ENTRIES", 4)
    monkeypatch.setattr(catalogue, "_LONG_PACK", 4)
    site.publish(MOVIES, VOTES)
    client, withdrawn = new_client(), min(seen_by("user-0"))
    assert listed(client, n=100) == listed(client, n=100) == expected
    site.send(("user-0", withdrawn, None))
    site.drain()
    assert set(listed(client, n=100)[1]) == {*expected[1], withdrawn}


def test_filters_apply_before_the_cut_and_reach_movies_that_the_model_lacks(client, registry):
    assert sorted(listed(client, genre="western", year_from=1990, year_to=1992)[1]) == ["W10", "W11", "W12"]
    assert listed(client, year=2024)[1] == listed(client, genre="Noir")[1] == [FORMULA.movie_id]
    assert listed(client, genre="Polka") == ("blend-1", [])
    assert len(listed(client, n=1000)[1]) == len(MOVIES) + 1 - len(seen_by("user-0"))


def test_a_movie_that_has_left_the_catalogue_is_not_listed(client, published, registry):
    first = listed(client)[1][0]
    published.publish([movie for movie in MOVIES if movie.movie_id != first], VOTES)
    model, movie_ids = listed(client)
    assert (model, len(movie_ids), first in movie_ids) == ("blend-1", 20, False)


@pytest.mark.parametrize("path", ["u/recommendations?n=0", "u/recommendations?year=1e99", "%00/recommendations"])
def test_a_bad_request_is_told_so(client, path):
    assert client.get(f"/api/users/{path}").status_code == 400


def test_a_users_list_needs_the_key_and_similar_movies_do_not(new_client, published):
    client, paths = new_client(api_key="k"), ["/recommend/u", "/api/users/u/recommendations", "/api/movies/H0/similar"]
    assert [client.get(path).status_code for path in paths] == [401, 401, 200]


def test_the_file_has_the_lists_that_are_served(client, registry, reelrank, tmp_path):
    reelrank("recommend", "--all", "-n", "20", "--out", str(out := tmp_path / "lists.csv"))
    rows = list(csv.DictReader(out.read_text().splitlines()))
    assert len(rows) == 120 * 20
    for user in "user-0", "user-7", "user-119":
        own = [row["movie_id"] for row in rows if row["user_id"] == user]
        assert own == client.get(f"/recommend/{user}").text.split(",") == listed(client, user)[1]
    [_, row] = csv.reader(reelrank("recommend", "ann", "--genre", "noir").splitlines())
    assert row[:4] == ["ann", "1", FORMULA.movie_id, "'=2+2"]
    assert json.loads(reelrank("recommend", "user-0", "--model", "popularity", "--json"))["models"] == {"popularity": 1}
    assert "models list" in reelrank("recommend", "ann", "--model", "blend-9", status=1)


def test_servers_follow_promotions_and_rollbacks(client, registry, reelrank):
    register(registry, on_clubs("trending"))
    assert listed(client)[0] == "blend-1"
    reelrank("models", "promote", "trending-2")
    assert listed(client)[0] == "trending-2"
    assert "* trending-2" in reelrank("models", "list")
    reelrank("models", "rollback")
    assert listed(client)[0] == json.loads(reelrank("models", "list", "--json"))["live"] == "blend-1"
    shutil.rmtree(registry.root / "trending-2")
    assert "Cannot load" in reelrank("models", "promote", "trending-2", status=1)


def test_every_list_is_logged_with_its_arm_and_the_model_that_made_it(
    new_client, published, runtime, registry, monkeypatch
):
    arms = {"stranger": ("trial", "blend-1"), "user-1": ("trial", "gone-7")}
    monkeypatch.setattr(routes, "open_traffic_split", lambda _: SimpleNamespace(arm_for=arms.get))
    client = new_client()
    lists = [client.get(f"/recommend/{user}").text.split(",") for user in ("user-0", *arms)]
    records = impressions(client, runtime)
    assert [record.movie_ids for record in records] == lists
    assert [(record.user_id, record.model, record.arm, record.failed, record.fallback) for record in records] == [
        ("user-0", "blend-1", None, False, False),
        ("stranger", "popularity", "blend-1", False, False),
        ("user-1", "popularity", "gone-7", True, True),
    ]


@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(b""), lambda path: path.unlink()])
def test_popularity_stands_in_when_files_are_damaged_under_a_running_server(client, registry, monkeypatch, damage):
    monkeypatch.setattr(storage, "MAPPED_BYTES", 1000)
    assert listed(client)[0] == "blend-1"
    damage(registry.root / "blend-1" / "ease_weights.npy")
    model, movie_ids = listed(client)
    assert (model, len(set(movie_ids) - seen_by("user-0"))) == ("popularity", 20)


def test_lists_outlast_the_database_and_the_store(client, new_client, settings, registry):
    before = listed(client)
    for path in settings.home.glob("reelrank.sqlite*"):
        path.write_text("not a database" * 100)
    assert listed(client) == before
    assert listed(new_client())[0] == "popularity"
    ruin(settings.home / "store")
    model, movie_ids = listed(client)
    assert (model, len(movie_ids)) == ("popularity", 20)


@pytest.mark.parametrize(
    "body", [b"W3, nonsense,H0,W3,R9\n", ["W3", "H0", "R9"], {"results": [{"movie_id": "W3"}, "R9"]}]
)
def test_an_outside_recommenders_list_is_cleaned_and_filled_up(client, published, reelrank, monkeypatch, body):
    published.send(("a/b c", "H0", 5.0))
    published.drain()
    with web_service(monkeypatch, lambda _: (200, body)) as service:
        reelrank("models", "add-outside", f"{service.url}/lists?key=hidden")
        reelrank("models", "promote", "outside-1")
        model, movie_ids = listed(client, "a%2Fb%20c")
    assert (model, movie_ids[:2], len(set(movie_ids) - {"H0"})) == ("outside-1", ["W3", "R9"], 20)
    assert [call.path for call in service.calls] == ["/lists/a%2Fb%20c?key=hidden"]
    assert "hidden" not in reelrank("models", "list") + reelrank("models", "list", "--json")


@pytest.mark.parametrize("answer", [(500, b""), (404, b"W3"), (200, b"<html>"), (200, b"\xff"), (200, [[]]), None])
def test_popularity_stands_in_for_an_outside_recommender(new_client, published, runtime, reelrank, monkeypatch, answer):
    client, is_over = new_client(outside_timeout_seconds=5 if answer else 0.05), threading.Event()
    with web_service(monkeypatch, lambda _: answer or (is_over.wait() and (200, b"W3"))) as service:
        reelrank("models", "add-outside", service.url + "/{user_id}")
        reelrank("models", "promote", "outside-1")
        model, movie_ids = listed(client)
        is_over.set()
    assert (model, len(movie_ids), impressions(client, runtime)[0].failed) == ("popularity", 20, True)


@pytest.mark.parametrize("url", ["ftp://127.0.0.1/", "http://{user_id}.invalid/", "lists"])
def test_a_bad_url_is_refused(reelrank, url):
    assert "http://HOST/PATH/{user_id}" in reelrank("models", "add-outside", url, status=1)


def test_similar_movies_come_from_the_model_or_else_from_the_genre(client, registry):
    def similar(movie_id):
        answer = client.get(f"/api/movies/{movie_id}/similar?n=5").json
        movie_ids = {result["movie_id"] for result in answer["results"]} - {movie_id}
        return answer["model"], [other[0] for other in movie_ids]

    assert similar("W2") == ("blend-1", ["W"] * 5)
    assert "More like this Your own list Western Tale" in words(client.get("/movie_ratings?movie_id=W2"))
    registry.roll_back()
    assert similar("R20") == ("popularity", ["R"] * 5)
    assert client.get("/api/movies/nothing/similar").status_code == 404
