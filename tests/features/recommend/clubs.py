"""Made-up users in three clubs with their own movies, and training data that needs no Spark."""

import random
from functools import cache

import numpy as np

from reelrank.domain.movies import Movie
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.times import DAY_MS
from reelrank.domain.votes import vote_version
from reelrank.features.recommend.fitting.data import Item, TrainingData, cut
from reelrank.features.recommend.fitting.selection import FITTERS
from reelrank.features.recommend.inputs.history import History
from reelrank.features.recommend.versions.storage import save

CLUBS = ["Horror", "Romance", "Western"]
MOVIES = [
    Movie(f"{club[0]}{number}", f"{club} Tale {number}", 1980 + number, [club])
    for club in CLUBS
    for number in range(25)
]
START_MS = 1_600_000_000_000


def _votes():
    """A user joins each day, and rates a movie a day."""
    rng = random.Random(1)
    for user in range(120):
        club, other = CLUBS[user % 3][0], CLUBS[(user + 1) % 3][0]
        numbers = dict.fromkeys(rng.choices(range(25), [1 / (3 + number) for number in range(25)], k=16))
        rated = [(f"{club}{number}", rng.choice([3.0, 4.0, 5.0, 5.0])) for number in numbers]
        rated.insert(rng.randrange(5), (f"{other}{rng.randrange(25)}", 1.0))
        for day, (movie_id, rating) in enumerate(rated, user):
            yield f"user-{user}", movie_id, rating, START_MS + day * DAY_MS + user


VOTES = list(_votes())


class EveryoneInMemory:
    def __init__(self, histories):
        self._histories = histories

    def total(self, counter, view):
        counter.add(sums := counter.zeros(), list(map(view.of, self._histories)))
        return sums


def _history(versions, places, scale):
    return History.from_arrays(
        np.array([places.get(key, -1) for key in versions], int), np.array([*versions.values()], int), scale
    )


def history_of(ratings, movie_ids):
    """`ratings` is by movie id, oldest first."""
    versions = {key: vote_version(START_MS + age, HALF_STARS.steps(ratings[key])) for age, key in enumerate(ratings)}
    return _history(versions, {movie_id: item for item, movie_id in enumerate(movie_ids)}, HALF_STARS)


def memory_data(votes=VOTES, movies=MOVIES, most_known=8000, scale=HALF_STARS):
    items = list(
        {movie.movie_id: Item(movie.movie_id, movie.title, movie.year, movie.genres) for movie in movies}.values()
    )
    places, versions = {item.movie_id: place for place, item in enumerate(items)}, {}
    for user, movie_id, rating, time_ms in votes:
        versions.setdefault(user, {})[movie_id] = vote_version(time_ms, scale.steps(rating))
    histories = [_history(own, places, scale) for own in versions.values()]
    users = np.repeat(np.arange(len(histories)), [history.size for history in histories])
    entries = History(*map(np.concatenate, zip(*histories, strict=True)))
    return TrainingData.of(items, users, entries, np.ones(len(users), bool), EveryoneInMemory(histories), most_known)


def fitted(model, data):
    return FITTERS[model].fit(data, FITTERS[model].trial(data, cut(data)))


@cache
def on_clubs(model):
    return fitted(model, memory_data())


def without_ratings(trained):
    return trained._replace(model=type(trained.model)(trained.model.arrays))


def register(registry, trained):
    save(trained, draft := registry.root / ".draft")
    return registry.register(trained.model.name, {}, draft=draft)
