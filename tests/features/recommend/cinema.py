"""A made-up site like a real one: everyone sees the hits, whatever their genre, and few see anything else."""

from functools import cache

import numpy as np

from reelrank.domain.movies import Movie
from reelrank.domain.times import DAY_MS
from tests.features.recommend.clubs import START_MS, fitted, memory_data

MAINSTREAM = ["Action", "Comedy", "Drama", "Romance", "Horror"]
NICHES = ["Documentary", "Western", "Film-Noir", "Musical"]
GENRES = MAINSTREAM + NICHES
SERIES = 0, 1, 44  # these of each genre are its parts; the others share a word with a movie of every other genre
PAIRED = 300  # fewer than there are movies


def _movies():
    for genre in GENRES:
        for number in range(50):
            also = [MAINSTREAM[number % 3]] if number % 4 == 3 and genre not in MAINSTREAM[:3] else []
            title = (
                f"{genre} Saga {SERIES.index(number) + 1}" if number in SERIES else f"{genre[:3]}{number} Day{number}"
            )
            yield Movie(f"{genre}-{number}", title, 1960 + number, [genre, *also])


MOVIES = list(_movies())
GENRES_OF = {movie.movie_id: movie.genres for movie in MOVIES}


def _votes():
    random = np.random.default_rng(3)
    fame = np.array([(0.08 if genre in NICHES else 1) / (2 + number) for genre in GENRES for number in range(50)])
    for user in range(240):
        is_own = np.repeat(np.arange(len(GENRES)) == user % len(MAINSTREAM), 50)
        odds = fame * (1 + 2 * is_own)
        for minute, place in enumerate(random.choice(len(MOVIES), 30, replace=False, p=odds / odds.sum())):
            rating = float(random.choice([4, 5] if is_own[place] else [2, 3, 4, 5]))
            yield f"user-{user}", MOVIES[place].movie_id, rating, START_MS + user * DAY_MS + minute * 60_000


VOTES = list(_votes())


@cache
def on_cinema():
    return fitted("blend", memory_data(VOTES, MOVIES, PAIRED))


def some(genre, rating, count=5, start=0):
    return {f"{genre}-{number}": rating for number in range(start, start + count)}


def having(genre, movie_ids):
    return sum(genre in GENRES_OF.get(movie_id, ()) for movie_id in movie_ids)
