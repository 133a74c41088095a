import numpy as np

from reelrank.domain.movies import Movie
from reelrank.features.recommend.inputs.descriptions import Descriptions
from reelrank.features.recommend.models.similar import shortlist


def test_a_shortlist_has_the_closest_movies_however_the_others_likes_change():
    random, genres = np.random.default_rng(0), ["Comedy", "Drama", "War", "Western"]
    movies = [
        Movie(str(number), f"Picture{number}x", 1950 + number % 70, random.choice(genres, 2, replace=False).tolist())
        for number in range(600)
    ]
    made_from = 0, Descriptions(movies), 3, None, np.ones(len(movies), bool)
    few, everything = shortlist(*made_from, 6), shortlist(*made_from, len(movies))
    assert len(few.places) < len(everything.places) / 10
    for _ in range(50):
        likes = 1000 * (random.random(len(movies)) < 0.2)
        assert few.closest(likes, 6) == everything.closest(likes, 6)
