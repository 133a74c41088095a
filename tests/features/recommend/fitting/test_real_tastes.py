"""The default model's lists on public ratings, as a person would judge them."""

import csv

import pytest

from reelrank.domain.movies import Movie
from reelrank.domain.scale import HALF_STARS, Scale
from reelrank.domain.titles import parse_title
from reelrank.features.recommend.fitting.metrics import list_for, made_up
from reelrank.features.recommend.fitting.probes import Probes
from tests.data_prep.support import REAL_DATA, needs_real_data
from tests.features.recommend.clubs import fitted, memory_data

pytestmark = [pytest.mark.cluster, needs_real_data, pytest.mark.xdist_group("real tastes")]

ACTION = ["Die Hard", "The Terminator", "The Matrix", "Speed", "Aliens"]
STAR_WARS = ["Star Wars: Episode IV - A New Hope", "Star Wars: Episode V - The Empire Strikes Back"]


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.reader(file))[1:] if path.suffix == ".csv" else [line.strip().split("::") for line in file]


def trained_on(name, suffix, scale):
    movies = [
        Movie(key, *parse_title(title)[:2], [genre for genre in genres.split("|") if genre[:1].isalpha()])
        for key, title, genres in rows(REAL_DATA / name / f"movies{suffix}")
    ]
    ratings = rows(REAL_DATA / name / f"ratings{suffix}")
    votes = [(user, key, float(rating), 1000 * int(time)) for user, key, rating, time in ratings]
    return fitted("blend", data := memory_data(votes, movies, scale=scale)).model, data


@pytest.fixture(scope="module")
def movielens():
    return trained_on("ml-latest-small", ".csv", HALF_STARS)


@pytest.fixture(scope="module")
def movietweetings():
    return trained_on("movietweetings-100k", ".dat", Scale(0, 10, 1))


def items_of(data, titles):
    return [[item.title for item in data.items].index(title) for title in titles]


def listed(model, data, liked, hated=()):
    history = made_up(data, items_of(data, liked), items_of(data, hated), 1 / 9)
    return [data.items[item] for item in list_for(model, data, history)]


@pytest.mark.parametrize("name", ["movielens", "movietweetings"])
def test_the_lists_of_many_made_up_users_are_believable(request, name):
    found = Probes(*request.getfixturevalue(name), seed=5).all()
    assert min(map(len, found.values())) >= 30
    assert found["disliked_series"].mean() <= 0.05
    assert found["narrow_taste"].mean() >= 0.6
    assert found["little_known_first"].mean() >= 0.95
    assert (found["little_known_hits"] <= 3).mean() >= 0.95
    assert found["loose_reasons"].mean() <= 0.03
    assert found["chance_words"].mean() <= 0.03
    assert found["series_first"].mean() >= 0.98


@pytest.mark.parametrize(
    ("liked", "hated", "gone"),
    [
        (ACTION, STAR_WARS, "Star Wars: Episode VI - Return of the Jedi"),
        (["Goodfellas", "Casino", "Taxi Driver"], ["The Godfather"], "The Godfather: Part II"),
        (ACTION, ["Raiders of the Lost Ark"], "Indiana Jones and the Last Crusade"),  # by its fans alone
    ],
)
def test_one_star_takes_a_sequel_off_the_list(movielens, liked, hated, gone):
    before, after = ([item.title for item in listed(*movielens, liked, some)] for some in ((), hated))
    assert (gone in before, gone in after) == (True, False)


@pytest.mark.parametrize(
    ("liked", "genre"),
    [
        (["Elf", "Home Alone", "A Christmas Story", "The Santa Clause", "Miracle on 34th Street"], "Children"),
        (["The Tigger Movie", "The Rugrats Movie", "The Care Bears Movie", "Curious George"], "Children"),
        (["Notting Hill", "Pretty Woman", "You've Got Mail", "Love Actually", "27 Dresses"], "Romance"),
        (["Halloween", "Scream", "The Ring"], "Horror"),
    ],
)
def test_a_narrow_taste_comes_first(movielens, liked, genre):
    found = listed(*movielens, liked)
    assert sum(genre in item.genres for item in found[:5]) >= 4
    assert not {"Pulp Fiction", "The Shawshank Redemption"} & {item.title for item in found}
