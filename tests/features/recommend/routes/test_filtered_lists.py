"""Whoever makes the list, and whatever is down."""

import pytest
from msgspec.structs import replace

from reelrank.app import create_app
from reelrank.features.recommend.lists.loaded_version import TrainedSource
from tests.features.recommend.clubs import MOVIES, VOTES, on_clubs, register
from tests.support.commands import invoke
from tests.support.web_service import web_service
from tests.webapp.helpers import ruin

CATALOGUE = [
    replace(
        movie, type="series" if number % 4 == 0 else "movie", attributes={"age": 6 * (number % 3)} if number % 5 else {}
    )
    for number, movie in enumerate(MOVIES)
]
PASSING = {
    "": {movie.movie_id for movie in CATALOGUE if movie.type == "movie"},
    "type = 'series'": {movie.movie_id for movie in CATALOGUE if movie.type == "series"},
    "NOT age > 6": {one.movie_id for one in CATALOGUE if one.type == "movie" and one.attributes.get("age", 99) <= 6},
}


@pytest.fixture
def client(site, registry, settings):
    site.publish(CATALOGUE, VOTES)
    site.send(*((f"fan {number}", movie.movie_id, 5.0) for movie in CATALOGUE[:2] for number in range(20)))
    site.drain()  # those two are taking off, and pass no filter but their type's
    registry.promote(register(registry, on_clubs("blend")).label, "a test")
    return create_app(settings).test_client()


def models_of(*requests):
    """Those that made the lists, each of which holds only what passes."""
    models = set()
    for request in requests:
        for text, passing in PASSING.items():
            for count in 8, 1000:
                answer = request({"filter": text, "n": count}).json
                movie_ids = {result["movie_id"] for result in answer["results"]}
                assert len(movie_ids) >= 8
                assert movie_ids <= passing, text
                models.add(answer["model"])
    return models


def test_no_list_holds_what_fails_its_filter(client, settings, monkeypatch):
    def own(asked):
        return client.get("/api/users/user-0/recommendations", query_string=asked)

    def posted(asked):
        return client.post("/api/recommendations", json={"ratings": [{"movie_id": "W2", "rating": 5}], **asked})

    def similar(asked, movie_id="W2"):
        return client.get(f"/api/movies/{movie_id}/similar", query_string=asked)

    assert models_of(own, posted, similar) == {"blend-1"}
    for method in "picks", "likeness":
        monkeypatch.setattr(TrainedSource, method, lambda *_: 1 / 0)
    assert models_of(own, posted, lambda asked: similar(asked, "W3")) == {"popularity"}  # W2's are remembered

    with web_service(monkeypatch, lambda _: (200, [movie.movie_id for movie in CATALOGUE])) as service:
        invoke(settings, "models", "add-outside", service.url)
        invoke(settings, "models", "promote", "outside-2")
        assert models_of(own) == {"outside-2"}
    assert models_of(own) == {"popularity"}

    ruin(settings.home / "store")
    assert models_of(own) == {"popularity"}
    assert [request({"filter": "NOT age > 6"}).status_code for request in (posted, similar)] == [503, 503]
    assert own({"filter": "size = 1"}).status_code == 400


def test_a_bodys_filter_adds_to_the_querys_and_the_command_takes_one(client, settings):
    answer = client.post("/api/recommendations?filter=age>0 OR age IS NULL", json={"ratings": [], "filter": "age < 12"})
    ages = {movie.movie_id: movie.attributes.get("age") for movie in CATALOGUE}
    assert {ages[result["movie_id"]] for result in answer.json["results"]} == {6}
    lines = invoke(settings, "recommend", "user-0", "--filter", "age = 12").stdout.splitlines()[1:]
    assert {ages[line.split(",")[2]] for line in lines} == {12}
