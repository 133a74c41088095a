from dataclasses import replace

import numpy as np
import pytest

from reelrank.domain.movies import Movie
from reelrank.domain.scale import HALF_STARS
from reelrank.features.recommend.fitting.data import cut
from reelrank.features.recommend.fitting.rating_error import rating_errors
from reelrank.features.recommend.fitting.ratings import fit_ratings
from reelrank.features.recommend.models.classic import Popularity
from reelrank.features.recommend.models.ratings import MOST_RATINGS
from reelrank.features.recommend.versions import storage
from tests.features.recommend.clubs import (
    CLUBS,
    MOVIES,
    START_MS,
    VOTES,
    history_of,
    memory_data,
    on_clubs,
    without_ratings,
)


def predicted(trained, ratings, movie_ids):
    items = np.array([trained.movie_ids.index(movie_id) for movie_id in movie_ids])
    return trained.model.ratings.predict(history_of(ratings, trained.movie_ids), items)


def with_ratings(data):
    return storage.Trained(Popularity({}, fit_ratings(data, len(data.items))), [item.movie_id for item in data.items])


@pytest.mark.parametrize(("loved", "hated"), [("H", "R"), ("R", "W"), ("W", "H"), ("R", "H")])
def test_ratings_speak_for_movies_of_their_kind(loved, hated):
    ratings = {f"{club}{number}": rating for number in range(4) for club, rating in ((loved, 5), (hated, 1))}
    high, low = predicted(on_clubs("trending"), ratings, [f"{loved}9", f"{hated}9"])
    assert high > low + 0.1


def test_a_taste_that_no_genre_or_year_names_is_learnt_from_other_users():
    random, movies = np.random.default_rng(0), [Movie(str(number), "A") for number in range(40)]
    votes = [
        (user, str(number), 5 if (user + number) % 2 else 1, START_MS + user)
        for user in range(100)
        for number in random.choice(40, 20, replace=False)
    ]
    levels = predicted(
        with_ratings(memory_data(votes, movies)), {"0": 5, "1": 1, "2": 5, "3": 1}, map(str, range(4, 40))
    )
    assert levels[::2].min() > levels[1::2].max() + 0.1


def test_the_newest_ratings_say_most_about_how_generous_a_user_is():
    keys = [movie.movie_id for movie in MOVIES[1:61]]
    shuffled = np.random.default_rng(0).permutation(keys).tolist()
    ratings = {key: 2 if age < 30 else 4 for age, key in enumerate(shuffled)}
    rising, falling = (
        predicted(on_clubs("trending"), one, ["H0"]) for one in (ratings, dict(reversed(ratings.items())))
    )
    assert rising > falling + 0.1


def test_only_the_newest_ratings_are_looked_at():
    movies = [Movie(str(number), "A", 2000, [CLUBS[number % 3]]) for number in range(MOST_RATINGS + 50)]
    trained = with_ratings(memory_data([("ann", movie.movie_id, 3, START_MS) for movie in movies], movies))
    newest = {movie.movie_id: 4 for movie in movies[50:]}
    assert predicted(trained, {str(number): 1 for number in range(50)} | newest, ["0"]) == predicted(
        trained, newest, ["0"]
    )


def test_a_movie_that_is_added_later_is_taken_for_one_of_its_kind_without_votes():
    unseen = Movie("unseen", "Unseen", 1990, ["Horror", "Western"])
    data = memory_data([*VOTES, *((user, "unseen", 5, START_MS) for user in range(50))], [*MOVIES, unseen])
    is_watch = data.entries.items == [item.movie_id for item in data.items].index("unseen")
    trained = with_ratings(replace(data, is_rated=~is_watch))  # so it is fitted among the others
    learnt = trained.model.ratings.learnt(np.array([trained.movie_ids.index("unseen")]))
    for guess, known in zip(trained.model.ratings.guessed([unseen]), learnt, strict=True):
        np.testing.assert_allclose(guess, known, atol=0.02)


@pytest.mark.parametrize("count", [1, 2, 5])
def test_the_smallest_sites_can_be_fitted(count):
    movies = [Movie(str(number), "A") for number in range(count)]
    trained = with_ratings(memory_data([("ann", movie.movie_id, 5, START_MS) for movie in movies], movies))
    assert 0.5 < predicted(trained, {"0": 5}, ["0"]) < 1


def test_watches_are_not_taken_for_ratings():
    data = memory_data()
    is_low = data.entries.levels < 0.5
    assert fit_ratings(replace(data, is_rated=is_low), len(MOVIES)).arrays["counts"].sum() == is_low.sum()
    assert fit_ratings(replace(data, is_rated=is_low & False), len(MOVIES)) is None


def test_a_version_keeps_it_and_nothing_in_it_is_of_a_user(tmp_path):
    storage.save(trained := on_clubs("trending"), tmp_path / "with")
    storage.save(without_ratings(trained), tmp_path / "without")
    loaded = storage.load(tmp_path / "with")
    assert predicted(loaded, {"H1": 2}, ["H2"]) == predicted(trained, {"H1": 2}, ["H2"])
    assert (list(loaded.model.arrays), storage.load(tmp_path / "without").model.ratings) == (["popularity"], None)
    users = len({user for user, *_ in VOTES})
    assert not any(users in array.shape for array in loaded.model.ratings.arrays.values())


def test_the_error_is_in_the_units_of_the_scale_and_of_ratings_that_were_not_known():
    def errors(rating_of):
        random = np.random.default_rng(0)
        votes = [
            (user, movie.movie_id, rating_of(user, movie), START_MS + int(random.integers(10**9)))
            for user in range(60)
            for movie in MOVIES[user % 2 :: 2]
        ]
        return rating_errors(data := memory_data(votes), cut(data).past, HALF_STARS)

    tastes = errors(lambda user, movie: 5 if CLUBS[user % 3] in movie.genres else 2)
    assert tastes["rmse"] < tastes["biases_rmse"] / 2
    coin = np.random.default_rng(1)
    chance = errors(lambda *_: float(coin.choice([2, 4])))
    assert 0.97 < chance["biases_rmse"] < 1.1
    assert 0.97 < chance["rmse"] < 1.2
    few = memory_data(VOTES[:100])
    assert rating_errors(few, cut(few).past, HALF_STARS) == {}
