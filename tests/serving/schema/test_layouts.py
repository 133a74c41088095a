"""A store that another release filled is neither read nor written, and a batch replaces it."""

import json

import pytest

from reelrank.app import create_app
from reelrank.domain.times import now_ms
from reelrank.serving.schema.generation_pointer import OutdatedStore
from reelrank.serving.write.shard import NeedsBatch
from reelrank.serving.write.user_erasure import forget_user
from tests.support.films import MOVIES

FORMAT_1 = {"built_ms": 1, "last_load": 0, "prior_votes": 10, "prior_mean_micro": 3515000, "genres": ["Action"]}
FORMAT_2 = FORMAT_1 | {"first_day": 20000, "shards": 4, "first_step": 1}


@pytest.fixture(params=[FORMAT_1, FORMAT_2, {"layout": 99, "last_load": 0}], ids=["format 1", "format 2", "later"])
def site(request, either_site):
    store, generations = either_site.store, either_site.generations
    live = request.param | {"id": "g2", "archived": {"log_id": either_site.log.extent().log_id, "offsets": {}}}
    for name in "g1", "g2":
        store.create(name, ["state", "counts"])
        store.table(name, "state").put({b"ready": json.dumps(live | {"id": name}).encode()})
    generations.update_control(b"live", lambda _: json.dumps({"live": live, "retired_ms": {"g1": now_ms()}}).encode())
    return either_site


def test_it_takes_votes_and_serves_nothing_until_a_batch_has_replaced_it(site):
    site.runtime.join_site()
    site_id, client = site.generations.site_id(), create_app(site.settings).test_client()
    assert site.generations.needs_rebuild()
    for path in "/movie_rankings", "/movie_ratings", "/api/rankings", "/api/movies/1", "/recommend/ann":
        answer = client.get(path)
        assert (answer.status_code, answer.headers["Retry-After"]) == (503, "5")
        assert "being rebuilt" in answer.text
    assert [problem["kind"] for problem in client.get("/healthz").json["problems"]] == ["store_outdated"]
    assert client.post("/api/ratings", json={"user_id": "ann", "movie_id": "1", "rating": 4}).status_code == 202
    with pytest.raises(NeedsBatch, match="layout"):
        site.drain()
    with pytest.raises(OutdatedStore):
        forget_user(site.store, "bob", now_ms())

    staged = site.stage(MOVIES)
    assert site.generations.needs_rebuild()
    site.writer.promote(staged)
    assert site.generations.find("g2") is None
    site.generations.drop_retired(grace_seconds=600)
    assert site.store.namespaces() == {"control", staged.id}
    assert (site.generations.needs_rebuild(), site.generations.site_id()) == (False, site_id)
    assert client.get("/api/movies/1").json["count"] == 1
