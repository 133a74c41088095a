"""One call gives a member's ratings, watches or watchlist for a grid of movies."""

from uuid import uuid4

import pytest

from tests.support.streaming import rebuild
from tests.webapp.catalogue import MOVIES, VOTES


def given(client, section, movie_ids, **others):
    answer = client.get(f"/api/users/u0/{section}", query_string={"movie_ids": ",".join(movie_ids)} | others)
    return {one["movie_id"]: one.get("rating") for one in answer.json["results"]}, answer.json["next"]


def test_just_those_ratings_come_from_the_batch_and_the_stream(client, published):
    published.send(("u0", "4", 1.5), ("u0", "2", None), ("u0", "1", 3.0))
    client.patch("/api/movies/5", json={"hidden": True})
    published.drain()
    assert given(client, "ratings", [*"1235", "3", "unknown"]) == ({"1": 3.0, "3": 5.0}, None)
    assert given(client, "ratings", []) == ({}, None)
    first, cursor = given(client, "ratings", "13", limit=1)
    assert (first, given(client, "ratings", "13", cursor=cursor)) == ({"1": 3.0}, ({"3": 5.0}, None))


@pytest.mark.parametrize("section", ["watches", "watchlist"])
def test_a_merged_movie_is_found_under_either_id(client, published, section):
    for movie_id in "13":
        client.put(f"/api/users/u0/watchlist/{movie_id}")
        client.post("/api/watches", json={"user_id": "u0", "movie_id": movie_id})
    client.post("/api/movies/3/merge", json={"into": "4"})
    rebuild(published, MOVIES, VOTES, aliases={"3": "4"})
    assert given(client, section, "234") == ({"3": None, "4": None}, None)


def test_a_thousand_long_ids_fit_in_one_answer(client, published):
    movie_ids = [str(uuid4()) for _ in range(1000)]
    published.send(*(("u0", movie_id, 2.0) for movie_id in movie_ids))
    published.drain()
    assert given(client, "ratings", movie_ids) == (dict.fromkeys(movie_ids, 2.0), None)
    refused = client.get("/api/users/u0/ratings", query_string={"movie_ids": [",".join(movie_ids), "1"]})
    assert (refused.status_code, refused.json["message"]) == (400, "movie_ids may list at most 1000 movies")
