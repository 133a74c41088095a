"""Profiles and segments through the API, on the real stream. tests/batch has the batch's side."""

import random

import pytest

from reelrank.domain.events import Edit, Profile
from reelrank.domain.scale import HALF_STARS
from reelrank.serving.schema import step_changes
from reelrank.serving.schema.generation import TableName
from reelrank.serving.schema.standings import STANDINGS_PREFIX
from tests.features.members.test_erasure import traces
from tests.support.films import MOVIES
from tests.support.site import YEAR

GERMANS, BRITONS = [f"de{number}" for number in range(6)], [f"gb{number}" for number in range(5)]
VOTES = [
    *((user, movie, rating, 5) for user in GERMANS for movie, rating in (("1", 2.0), ("2", 5.0))),
    *((user, "1", 4.5, 5) for user in BRITONS),
    *((user, "2", 1.0, 5) for user in BRITONS[:4]),
    ("lone", "1", 0.5, 5),
]


@pytest.fixture
def settings(settings):
    return settings.model_copy(update={"segments": ["country", "age"]})


@pytest.fixture
def published(site):
    countries = dict.fromkeys(GERMANS, "DE") | dict.fromkeys(BRITONS, "GB") | {"lone": "IS"}
    site.publish(MOVIES, VOTES, events=[Profile(user, {"country": one}, 1, 1) for user, one in countries.items()])
    return site


def breakdown(client, movie_id, by="country"):
    results = client.get(f"/api/movies/{movie_id}/breakdown?by={by}").json["results"]
    return [(row["segment"], row["count"], row["average"]) for row in results]


def ranking(client, segment, more=""):
    page = client.get(f"/api/rankings?segment={segment}{more}").json
    assert page["total"] == len(page["results"])
    return [(row["movie_id"], row["count"], row["average"]) for row in page["results"]]


def change(client, site, user_id, **fields):
    assert client.patch(f"/api/users/{user_id}", json=fields).status_code == 202
    site.drain()


def test_small_segments_are_in_no_answer(client, new_client):
    assert breakdown(client, "1") == [("DE", 6, 2.0), ("GB", 5, 4.5)]
    assert client.get("/api/movies/2/breakdown?by=Country").json["results"] == [
        {
            "segment": "DE",
            "count": 6,
            "average": 5.0,
            "histogram": {str(rating): 6 * (rating == 5) for rating in HALF_STARS.ratings},
        }
    ]
    assert ranking(client, "country:DE") == [("2", 6, 5.0), ("1", 6, 2.0)]
    assert ranking(client, "country:DE", "&genre=Comedy") == [("1", 6, 2.0)]
    for more in "", "&min_votes=0", "&by=votes&order=worst", "&by=newest&min_votes=0", "&filter=votes>0":
        assert ranking(client, "country:GB", more) == [("1", 5, 4.5)]
        assert ranking(client, "country:IS", more) == ranking(client, "country:nowhere", more) == []
    assert breakdown(new_client(segment_min_votes=6), "1") == [("DE", 6, 2.0)]


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("rankings?segment=country:DE&days=7", "single votes"),
        ("rankings?segment=country:DE&by=trending", "single votes"),
        ("rankings?segment=country:DE&compare_days=7", "single votes"),
        ("rankings?segment=DE", "such as country:DE"),
        ("rankings?segment=plan:gold", "one of country, age"),
        ("movies/1/breakdown?by=left out", "one of country, age"),
        ("movies/1/breakdown", "by"),
    ],
)
def test_what_cannot_be_answered_is_refused(client, path, words):
    answer = client.get(f"/api/{path}")
    assert (answer.status_code, words in answer.json["message"]) == (400, True)


def test_a_member_who_moves_takes_their_votes_along_and_moves_no_key(client, site):
    tables = site.queries.live().tables
    keys = dict(tables[TableName.WEIGHTED].scan())
    assert ranking(client, "country:GB") == [("1", 5, 4.5)]
    change(client, site, "de0", country="GB", Plan="gold", paid=True)
    assert breakdown(client, "1") == [("GB", 6, 4.0833), ("DE", 5, 2.0)]
    assert ranking(client, "country:GB") == [("1", 6, 4.0833), ("2", 5, 1.8)]
    assert client.get("/api/users/de0").json["profile"] == {"country": "GB", "paid": True, "plan": "gold"}
    change(client, site, "de0", country=None)
    assert ranking(client, "country:GB") == [("1", 5, 4.5)]
    assert client.get("/api/users/de0").json["profile"] == {"paid": True, "plan": "gold"}
    assert dict(tables[TableName.WEIGHTED].scan()) == keys
    assert client.patch("/api/users/de0", json={"age": "old"}).json["message"].startswith("age must be")


def test_ages_are_in_bands_from_whichever_field_was_set_later(new_client, published):
    client = new_client(segment_min_votes=1)
    change(client, published, "de0", age=65)
    change(client, published, "de1", age=65)
    change(client, published, "de1", birth_year=YEAR - 17)
    change(client, published, "de2", birth_year=YEAR - 17)
    change(client, published, "de2", age=18)
    assert [row[:2] for row in breakdown(client, "1", "age")] == [("under 18", 1), ("18-24", 1), ("65 and over", 1)]


def test_a_ban_a_merge_and_an_erasure_hold(client, site):
    assert client.put("/api/users/de0/ban").status_code == 202
    site.drain()
    assert client.post("/api/users/lone/merge", json={"into": "new"}).status_code == 202
    change(client, site, "new", country="GB", town="Ullapool")
    assert breakdown(client, "1") == [("GB", 6, 3.8333), ("DE", 5, 2.0)]
    assert [site.queries.live().left_out(movie_id).banned for movie_id in "123"] == [1, 1, 0]
    [exported] = client.get("/api/users/new/export").json["profiles"]
    assert (exported["changes"], exported["source"]) == ({"country": "GB", "town": "Ullapool"}, "live")

    assert traces(site.settings.home, "Ullapool")
    assert [client.delete(f"/api/users/{user}").json["done"] for user in ("new", "de0")] == [True, True]
    assert breakdown(client, "1") == [("DE", 5, 2.0), ("GB", 5, 4.5)]
    assert (client.get("/api/users/new").json["profile"], site.queries.live().left_out("1").banned) == ({}, 0)
    standings = dict(site.queries.live().tables[TableName.STATE].scan(STANDINGS_PREFIX))
    assert {key.split(b":::")[1].decode() for key in standings} == {*GERMANS[1:], *BRITONS}
    assert [path for path in traces(site.settings.home, "Ullapool") if not path.startswith("store")] == []


@pytest.mark.parametrize("most_movies", [1, 2000])
def test_rankings_in_memory_follow_the_rows(new_client, published, monkeypatch, most_movies):
    monkeypatch.setattr(step_changes, "MOST_MOVIES", most_movies)
    rng, client, users = random.Random(1), new_client(segment_min_votes=2), GERMANS + BRITONS
    for turn in range(10, 25):
        published.send(*((rng.choice(users), rng.choice("123n"), rng.choice([None, 1, 3.5]), turn) for _ in range(5)))
        published.log.send([Edit("n", {"title": "New"}, 1)] if turn == 20 else [])
        change(client, published, rng.choice(users), country=rng.choice(["DE", "GB", "FR", None]))
        rows = [(movie, *row) for movie in "123n"[: 3 + (turn >= 20)] for row in breakdown(client, movie)]
        for country in "DE", "GB", "FR":
            wanted = [(movie, count, average) for movie, segment, count, average in rows if segment == country]
            assert sorted(ranking(client, f"country:{country}")) == wanted
    assert len(rows) > 5


def test_a_cursor_walks_one_segment(client):
    first = client.get("/api/rankings?segment=country:DE&limit=1").json
    second = client.get(f"/api/rankings?segment=country:DE&limit=1&cursor={first['next']}").json
    assert [(row["rank"], row["movie_id"]) for row in first["results"] + second["results"]] == [(1, "2"), (2, "1")]
    assert client.get(f"/api/rankings?limit=1&cursor={first['next']}").status_code == 400
