"""A small catalogue with the awkward cases, and random votes over it."""

from hypothesis import strategies

from reelrank.domain.scale import HALF_STARS
from reelrank.serving.rows import Movie

MOVIES = [
    Movie("1", "Toy Story", 1995, ["Animation", "Comedy"], imdb_id="tt0114709"),
    Movie("2", "The Matrix", 1999, ["Action"], imdb_id="tt0133093"),
    Movie("3", "Emma", 1996, ["Comedy"], imdb_id="tt0116191", shares_imdb_id=True),
    Movie("4", "Emma", 1996, ["Comedy"], imdb_id="tt0116191", shares_imdb_id=True),
    Movie("a:::b", "Colons", None, ["Action:::005", "Action"]),
    Movie("é/%3A", "No Genre"),
]
MOVIE_IDS = [*(movie.movie_id for movie in MOVIES), "not in the catalogue"]
USERS = ["1", "1:::votes", "2", "zoë"]
RATINGS = [*HALF_STARS.ratings, None, None]
TIMES = range(1_600_000_000_000, 1_600_000_000_006)  # few, so that ties and late events are common

vote_lists = strategies.lists(
    strategies.tuples(*map(strategies.sampled_from, (USERS, MOVIE_IDS, RATINGS, TIMES))), max_size=40
)


def random_votes(rng, count):
    return [tuple(map(rng.choice, (USERS, MOVIE_IDS, RATINGS, TIMES))) for _ in range(count)]
