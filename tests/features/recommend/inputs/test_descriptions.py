import numpy as np
import pytest

from reelrank.domain.movies import Movie
from reelrank.features.recommend.inputs.descriptions import Descriptions

OTHERS = [Movie(f"{genre}-{number}", "", 1990, [genre]) for genre in ("Comedy", "Drama") for number in range(20)]


def described(*movies):
    return Descriptions([Movie(title, title, 1990, genres.split()) for title, genres in movies] + OTHERS)


@pytest.mark.parametrize(
    "movies",
    [
        [("Harbour Watch", "Action Drama"), ("Harbour Watch 2: Low Tide", "Action War")],
        [("The Tailor", "Crime"), ("The Tailor: Part II", "Crime Drama"), ("Tailor III", "Crime")],
        [("Ada Quill and the Glass Key", "Fantasy"), ("Ada Quill and the Last Map", "Fantasy Comedy")],
        [("Mothman", "Action"), ("Mothman Returns", "Action")],
        [("Drifter", "Horror"), ("Drifters", "Horror"), ("Drifter³", "Horror")],
        [("Salt Road", "Western"), ("Salt Road 2", "")],
        [("Café Noir", "Mystery"), ("Cafe noir", "Mystery")],
    ],
    ids=lambda movies: movies[0][0],
)
def test_the_parts_of_a_series_are_found(movies):
    series = described(*movies).series
    assert np.flatnonzero(series == series[0]).tolist() == list(range(len(movies)))


@pytest.mark.parametrize(
    "movies",
    [
        [("Amber Room", "Horror"), ("Engine Room", "Horror"), ("Amber Fields", "Horror")],
        [("Wide", "Comedy"), ("Wide River", "Western"), ("Wide Awake", "Horror")],
        [("Ember", "Crime"), ("Ember", "Musical")],
        [("Rain", "Drama"), ("Rain Dogs", "Drama"), *((f"{word} Rain", "Drama") for word in ("Hot", "Red", "No"))],
        [("...", "Drama"), ("?: !", "Drama"), ("12", "Drama")],
    ],
    ids=lambda movies: movies[0][0],
)
def test_a_chance_word_makes_no_series(movies):
    series = described(*movies).series
    assert len(set(series)) == len(series)


def test_a_rare_genre_is_reason_enough_and_a_common_one_is_not():
    descriptions = described(("A", "Western"), ("B", "Western"), ("C", "Drama"), ("D", "Drama"), ("D 2", "Drama"))
    _, is_telling = descriptions.likeness(np.array([0, 2, 3]), np.array([1, 3, 4]))
    assert is_telling.diagonal().tolist() == [True, False, True]
