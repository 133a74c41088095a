import numpy as np
import pytest

from reelrank.domain.movies import Movie
from reelrank.features.recommend.fitting.signals import fit_signals
from reelrank.features.recommend.models.signals import FEATURES, Signals
from tests.features.recommend.clubs import MOVIES, START_MS, VOTES, history_of, memory_data


def feature_by_movie(name, ratings, data):
    movie_ids = [item.movie_id for item in data.items]
    found = Signals(fit_signals(data, 200)).candidates(
        history_of(ratings, movie_ids), np.ones(len(movie_ids), bool), np.empty(0, int)
    )
    values = found.features[:, list(FEATURES).index(name)]
    return {movie_ids[item]: value for item, value in zip(found.items, values, strict=True)}


def test_a_liked_movie_speaks_for_the_rest_of_its_series_but_not_for_a_namesake_of_another_kind():
    added = [
        Movie("first", "Zanzibar Nights", 2001, ["Horror"]),
        Movie("sequel", "Zanzibar Nights II", 2003, ["Horror"]),
        Movie("unrelated", "Zanzibar Nights", 1950, ["Romance"]),
    ]
    votes = [*VOTES, *((f"fan of {movie.movie_id}", movie.movie_id, 4.0, START_MS) for movie in added)]

    pulls = feature_by_movie("same_series", {"first": 5.0}, memory_data(votes, [*MOVIES, *added]))

    assert {movie_id for movie_id, pull in pulls.items() if pull > 0} == {"first", "sequel"}


@pytest.mark.parametrize("club", "HRW")
def test_factors_find_a_club_without_any_genres(club):
    bare = [Movie(movie.movie_id, movie.title) for movie in MOVIES]
    liked = {f"{club}{number}": 5.0 for number in range(5)}

    fits = feature_by_movie("factors", liked, memory_data(movies=bare))

    means = {other: np.mean([fits[f"{other}{number}"] for number in range(5, 25)]) for other in "HRW"}
    assert max(means, key=means.get) == club


def test_a_movie_without_votes_has_the_audience_of_its_kind():
    unrated = [Movie(genre, "Untold", 1990, [genre]) for genre in ("Horror", "Western")]

    fits = feature_by_movie("audience", {"W0": 5.0, "W1": 5.0}, memory_data(movies=[*MOVIES, *unrated]))

    assert fits["Western"] > 0 > fits["Horror"]


@pytest.mark.parametrize("ratings", [[5.0], [0.5], [0.5, 1.0], [5.0, 5.0]])
def test_a_vote_or_two_give_numbers(ratings):
    data = memory_data([("ann", f"H{number}", rating, START_MS) for number, rating in enumerate(ratings)])

    assert all(np.isfinite(array).all() for array in fit_signals(data, 200).values())
