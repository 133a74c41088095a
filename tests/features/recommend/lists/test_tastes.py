"""Whether people would recognise their taste in the default model's lists, and whether those follow the stream."""

import itertools
from collections import Counter

import pytest

from reelrank.app import create_app, load_settings
from reelrank.domain.times import now_ms
from reelrank.features.recommend.fitting.probes import Probes
from reelrank.features.recommend.models.classic import Popularity
from reelrank.features.recommend.parts import open_registry
from tests.features.recommend.cinema import (
    GENRES,
    GENRES_OF,
    MAINSTREAM,
    MOVIES,
    PAIRED,
    SERIES,
    VOTES,
    having,
    on_cinema,
    some,
)
from tests.features.recommend.clubs import memory_data, register
from tests.features.recommend.helpers import logged_impressions
from tests.support.site import Site


def open_cinema(site):
    site.publish(MOVIES, VOTES)
    registry = open_registry(site.runtime)
    registry.promote(register(registry, on_cinema()).label, "a test")
    return create_app(site.settings).test_client()


@pytest.fixture(scope="module")
def unchanging(tmp_path_factory):
    site = Site(load_settings(home=tmp_path_factory.mktemp("cinema")))
    yield open_cinema(site)
    site.close()


@pytest.fixture
def client(site):
    return open_cinema(site)


def body(ratings, **more):
    rows = [{"movie_id": key, "rating": ratings[key], "timestamp": 1.7e9 + age} for age, key in enumerate(ratings)]
    return {"ratings": rows, **more}


def listed(client, ratings, **more):
    answer = client.post("/api/recommendations", json=body(ratings, **more))
    assert answer.status_code == 200, answer.json
    return {result["movie_id"]: result for result in answer.json["results"]}


def test_the_trees_are_in_use():
    assert "trees" in on_cinema().model.arrays


@pytest.mark.parametrize("genre", GENRES)
def test_five_favourites_bring_more_of_their_genre(unchanging, genre):
    assert min(having(genre, listed(unchanging, some(genre, 5, start=start))) for start in (0, 10, 30)) >= 8


@pytest.mark.parametrize("genre", GENRES)
def test_five_stars_weigh_more_than_three_and_three_more_than_two(unchanging, genre):
    two, three, five = (
        sum(having(genre, listed(unchanging, some(genre, rating, start=start))) for start in (0, 10, 30))
        for rating in (2, 3, 5)
    )
    assert two < three < five


@pytest.mark.parametrize("rating", [0.5, 2, 2.5])
def test_a_low_rating_never_brings_more_of_its_genre(unchanging, rating):
    for liked, disliked in itertools.permutations(GENRES, 2):
        before = listed(unchanging, favourites := some(liked, 5))
        after = listed(unchanging, favourites | some(disliked, rating, 3, start=20))
        assert having(disliked, after) <= having(disliked, before), (liked, disliked)


@pytest.mark.parametrize("genres", [*zip(GENRES, GENRES[3:], strict=False), *zip(GENRES)], ids=" and ".join)
def test_a_reason_is_a_liked_movie_of_the_same_genre(unchanging, genres):
    liked = {key: 5 for genre in genres for key in some(genre, 5, 3)}
    found = listed(unchanging, liked | {"Drama-9": 2, "Comedy-9": 3})
    assert sum(result["why"] == "liked" for result in found.values()) >= 5
    for movie_id, result in found.items():
        assert (result["why"] == "liked") == bool(result["because"])
        for reason in result["because"]:
            assert reason["movie_id"] in liked
            assert set(GENRES_OF[reason["movie_id"]]) & set(GENRES_OF[movie_id])


@pytest.mark.parametrize("genre", GENRES)
def test_one_star_takes_the_rest_of_a_series_off_the_list(unchanging, genre):
    first, *others = (f"{genre}-{number}" for number in SERIES)
    favourites = some(genre, 5, start=2)
    assert others[0] in listed(unchanging, favourites)
    for ratings in favourites | {first: 1}, {first: 1}:
        assert not listed(unchanging, ratings).keys() & others


@pytest.mark.parametrize("genre", GENRES)
def test_little_known_favourites_bring_their_genre_and_not_everyones_list(unchanging, genre):
    everyones = listed(unchanging, {}).keys()
    for start in 25, 35:
        found = list(listed(unchanging, some(genre, 5, start=start), n=10))  # 20 would be half of the genre
        assert having(genre, found) == 10
        assert len(everyones & found) <= 3


def test_a_taste_for_the_hits_of_every_genre_gets_the_hits(unchanging):
    found = listed(unchanging, {f"{genre}-2": 5 for genre in MAINSTREAM})
    assert len(found.keys() & listed(unchanging, {}).keys()) >= 10


def test_only_a_movie_that_many_like_is_called_popular(unchanging):
    likes = Counter(movie_id for _, movie_id, rating, _ in VOTES if rating >= 3)
    found = listed(unchanging, {}, n=1000)
    assert min(likes[key] for key, result in found.items() if result["why"] == "popular") >= 5
    assert {result["why"] for result in found.values()} == {"popular", "other", "unrated"}


@pytest.mark.parametrize("genre", GENRES)
def test_similar_movies_are_the_series_and_then_the_genre_whatever_their_titles_share(unchanging, genre):
    def similar(number):
        results = unchanging.get(f"/api/movies/{genre}-{number}/similar?n=6").json["results"]
        assert {result["why"] for result in results} == {"similar"}
        return [result["movie_id"] for result in results]

    for part in SERIES:
        assert set(similar(part)[:2]) == {f"{genre}-{other}" for other in SERIES if other != part}
    assert [having(genre, similar(number)) for number in (2, 20, 48)] == [6] * 3


def test_the_probes_tell_the_blend_from_a_list_that_is_the_same_for_everyone():
    data = memory_data(VOTES, MOVIES, PAIRED)
    blend, popular = (
        Probes(model, data).all() for model in (on_cinema().model, Popularity({"popularity": data.viewers[:PAIRED]}))
    )
    assert blend["disliked_series"].mean() == 0 < popular["disliked_series"].mean()
    assert blend["little_known_first"].mean() > 0.9 > 0.3 > popular["little_known_first"].mean()
    assert blend["little_known_hits"].mean() < 3 < popular["little_known_hits"].mean()
    assert blend["loose_reasons"].mean() < 0.05
    assert (blend["chance_words"].mean(), blend["series_first"].mean()) == (0, 1)


def test_movies_without_neighbours_are_recommended_and_have_similar_ones(unchanging):
    obscure = [key for key in on_cinema().movie_ids[PAIRED:] if key.startswith("Western")]
    assert having("Western", listed(unchanging, dict.fromkeys(obscure[:5], 5))) >= 8
    assert listed(unchanging, some("Western", 5), n=1000).keys() == GENRES_OF.keys() - some("Western", 5).keys()
    assert set(obscure) & listed(unchanging, some("Western", 5), genre="western", n=30).keys()
    similar = unchanging.get(f"/api/movies/{obscure[-1]}/similar?n=10").json["results"]
    assert having("Western", [result["movie_id"] for result in similar]) == 10


def test_a_movie_that_takes_off_is_recommended_at_once_unless_it_is_panned(client, site):
    assert not {"Musical-40", "Western-40"} & listed(client, some("Action", 5)).keys()
    site.send(
        *((f"fan-{fan}", key, rating) for fan in range(12) for key, rating in [("Musical-40", 5), ("Western-40", 1)])
    )
    site.drain()
    for ratings in some("Action", 5), {}:
        found = listed(client, ratings)
        assert (found["Musical-40"]["why"], "Western-40" in found) == ("trending", False)
    for ratings, more in (some("Musical", 1), {}), ({"Musical-40": 5}, {}), ({}, {"genre": "Drama"}):
        assert "Musical-40" not in listed(client, ratings, **more)


def test_a_new_movie_is_recommended_and_has_similar_ones_by_each_part_of_its_description(client, site):
    parts = {
        "Drama-20": {"directors": ["Ines Vale"]},
        "Drama-21": {"cast": ["Omar Reed", "Lena Roy"]},
        "Drama-22": {"tags": ["heist", "twist ending"]},
        "Drama-23": {"overview": "A lighthouse keeper shelters a shipwrecked cartographer."},
        "Western-0": {"genres": ["Western"]},
    }
    for number, (movie_id, fields) in enumerate(parts.items()):
        assert client.patch(f"/api/movies/{movie_id}", json=fields).status_code == 202
        assert client.patch(f"/api/movies/new-{number}", json={"title": f"N{number}", **fields}).status_code == 202
    site.drain()
    for number, movie_id in enumerate(parts):
        [closest] = client.get(f"/api/movies/new-{number}/similar?n=1").json["results"]
        assert closest["movie_id"] == movie_id or (number == 4 and having("Western", [closest["movie_id"]]))
        found = listed(client, {movie_id: 5})
        assert [key for key in found if key.startswith("new")] == [f"new-{number}"]
        assert [reason["movie_id"] for reason in found[f"new-{number}"]["because"]] == [movie_id]


def test_a_session_gets_a_known_users_list_and_leaves_no_trace(client, site):
    ratings = some("Horror", 5) | some("Drama", 1.5, 2) | {"unknown": 4}
    asked = body(ratings)
    asked["ratings"].insert(0, {"movie_id": "Horror-0", "rating": 1, "timestamp": "2001-01-01"})
    extent, anonymous = site.log.extent(), client.post("/api/recommendations?year_to=1999", json=asked)
    client.application.extensions["recommendations"].impression_log.flush()
    assert (site.log.extent(), logged_impressions(site.runtime)) == (extent, [])
    assert "Set-Cookie" not in anonymous.headers

    client.post("/api/ratings", json=[{"user_id": "ann", **row} for row in asked["ratings"]])
    site.drain()
    assert anonymous.json == client.get("/api/users/ann/recommendations?year_to=1999").json
    assert (anonymous.json["model"], len(anonymous.json["results"])) == ("blend-1", 20)


def test_lists_take_the_filters_of_rankings_and_leave_out_hidden_and_dismissed_movies(client, site):
    client.patch("/api/movies/Horror-30", json={"tags": ["Cult"], "cast": ["Omar Reed"]})
    client.patch("/api/movies/Horror-3", json={"hidden": True})
    client.put("/api/users/ann/dismissed/Horror-15")
    site.send(("ann", "Drama-0", 5, now_ms()))
    site.drain()

    def both_ways(**filters):
        known = client.get("/api/users/ann/recommendations", query_string=filters | {"n": 1000}).json["results"]
        session = listed(client, {"Drama-0": 5}, n=1000, **filters)
        assert {result["movie_id"] for result in known} == session.keys() - {"Horror-15"}
        return set(session)

    assert both_ways(genre=["horror", "ACTION"]) == {"Horror-15", "Horror-27", "Horror-39"}
    assert (
        both_ways(tag="cult") == both_ways(person="omar reed") == both_ways(genre="Horror", year=1990) == {"Horror-30"}
    )
    ranked = client.get("/api/rankings?min_votes=40&limit=1000").json["results"]
    assert both_ways(min_votes=40) == {result["movie_id"] for result in ranked} - {"Drama-0"} != set()


@pytest.mark.parametrize(
    ("asked", "named"),
    [
        ({}, "ratings"),
        ([], "body"),
        (body({"Drama-0": 4, "Drama-1": 4.2}), "ratings[1].rating"),
        (body({"": 4}), "ratings[0].movie_id"),
        ({"ratings": [{"movie_id": 1, "rating": 4, "timestamp": "soon"}]}, "ratings[0].timestamp"),
        (body(dict.fromkeys(range(10_001), 4)), "10000"),
        (body({}, n=0), "n "),
        (body({}, year_to=10**30), "year_to"),
    ],
    ids=range(8),
)
def test_a_bad_session_is_told_what_is_wrong(unchanging, asked, named):
    answer = unchanging.post("/api/recommendations", json=asked)
    assert (answer.status_code, named in answer.json["message"]) == (400, True), answer.json


def test_sessions_need_no_key_and_are_limited_except_on_loopback(site):
    site.publish(MOVIES, VOTES[:9])
    limited = load_settings(**site.settings.model_dump() | {"writes_per_minute": 2, "api_key": "k"})
    client = create_app(limited).test_client()

    def statuses(address):
        sent = (
            client.post("/api/recommendations", json=body({}), environ_base={"REMOTE_ADDR": address}) for _ in "abc"
        )
        return [answer.status_code for answer in sent]

    assert (statuses("127.0.0.1"), statuses("192.0.2.1")) == ([200] * 3, [200, 200, 429])
