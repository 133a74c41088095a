"""Made-up users in three clubs with their own movies, and training data that needs no Spark."""

import random
from collections import Counter
from functools import cache

import numpy as np

from reelrank.domain.movies import Movie
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.times import DAY_MS
from reelrank.domain.votes import vote_version
from reelrank.features.recommend.fitting.data import Case, Item
from reelrank.features.recommend.fitting.selection import FITTERS
from reelrank.features.recommend.history import History
from reelrank.features.recommend.storage import Trained, save

CLUBS = ["Horror", "Romance", "Western"]
MOVIES = [
    Movie(f"{club[0]}{number}", f"{club} Tale {number}", 1980 + number, [club])
    for club in CLUBS
    for number in range(25)
]
START_MS = 1_600_000_000_000


def _votes():
    rng = random.Random(1)
    for user in range(120):
        club, other = CLUBS[user % 3][0], CLUBS[(user + 1) % 3][0]
        numbers = dict.fromkeys(rng.choices(range(25), [1 / (3 + number) for number in range(25)], k=16))
        rated = [(f"{club}{number}", rng.choice([3.0, 4.0, 5.0, 5.0])) for number in numbers]
        rated.insert(rng.randrange(5), (f"{other}{rng.randrange(25)}", 1.0))
        for day, (movie_id, rating) in enumerate(rated):
            yield f"user-{user}", movie_id, rating, START_MS + day * DAY_MS + user


VOTES = list(_votes())


class MemoryData:
    def __init__(self, histories, items):
        self.histories, self.items = histories, items
        self.times_ms = np.sort(np.concatenate([history.times_ms for history in histories]))

    def total(self, counter):
        counter.add(sums := counter.zeros(), self.histories)
        return sums

    def past_and_cases(self):
        splits = [history.split() for history in self.histories]
        cases = [Case(past, newest.items[newest.is_liked]) for past, newest in splits if newest.is_liked.any()]
        return MemoryData([past for past, _ in splits], self.items), cases


def history_of(ratings, movie_ids):
    """`ratings` is by movie id, oldest first."""
    versions = {key: vote_version(START_MS + age, HALF_STARS.steps(ratings[key])) for age, key in enumerate(ratings)}
    return History.of(versions, {movie_id: item for item, movie_id in enumerate(movie_ids)}, HALF_STARS)


def memory_data(votes=VOTES, movies=MOVIES):
    by_id, versions = {movie.movie_id: movie for movie in movies}, {}
    for user, movie_id, rating, time_ms in votes:
        versions.setdefault(user, {})[movie_id] = vote_version(time_ms, HALF_STARS.steps(rating))
    counts = Counter(movie_id for own in versions.values() for movie_id in own).most_common()
    items = [Item(movie_id, users, by_id[movie_id].year, by_id[movie_id].genres) for movie_id, users in counts]
    places = {item.movie_id: place for place, item in enumerate(items)}
    return MemoryData([History.of(own, places, HALF_STARS) for own in versions.values()], items)


def fitted(model, whole, past, cases):
    fitter = FITTERS[model]
    return Trained(fitter.fit(whole, fitter.trial(past, cases)), [item.movie_id for item in whole.items])


@cache
def on_clubs(model):
    return fitted(model, whole := memory_data(), *whole.past_and_cases())


def register(registry, trained):
    save(trained, draft := registry.root / ".draft")
    return registry.register(trained.model.name, {}, draft=draft)
