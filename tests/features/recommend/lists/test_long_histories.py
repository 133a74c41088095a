"""The memory that a list takes does not grow with its length times that of the history."""

import tracemalloc

import numpy as np

from reelrank.app import create_app
from reelrank.domain.movies import Movie
from reelrank.features.recommend.models.classic import Als
from reelrank.features.recommend.versions.storage import Trained
from tests.features.recommend.clubs import register


def test_a_long_list_for_a_long_history_has_reasons_and_takes_little_memory(site, settings, registry):
    movie_ids = [str(number) for number in range(6000)]
    site.publish([Movie(movie_id, f"Film {movie_id}") for movie_id in movie_ids])
    factors = np.random.default_rng(1).random((len(movie_ids), 4), np.float32)
    model = Als({"factors": factors, "alpha": np.array(1.0), "regularisation": np.array(0.1)})
    registry.promote(register(registry, Trained(model, movie_ids)).label, "a test")
    client = create_app(settings).test_client()
    body = {"ratings": [{"movie_id": movie_id, "rating": 5} for movie_id in movie_ids[:5000]], "n": 1000}
    client.post("/api/recommendations", json=body | {"n": 1})

    tracemalloc.start()
    answer = client.post("/api/recommendations", json=body).json
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (answer["model"], len(answer["results"]), answer["results"][0]["why"]) == ("als-1", 1000, "liked")
    assert peak_bytes < 5000 * 1000 * 2  # an array of the history by the list would take four times this
