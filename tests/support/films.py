"""A small catalogue with the awkward cases, and random votes over it."""

from hypothesis import strategies

from reelrank.domain.events import Ban, Edit, EventType, Profile, checked_event
from reelrank.domain.movies import Movie
from reelrank.domain.scale import HALF_STARS

FACTS = {"age": 16, "shops": ["DE", "FR"], "price": 3.99, "free": False, "note": '12 "é"'}
MOVIES = [
    Movie("1", "Toy Story", 1995, ["Animation", "Comedy"], imdb_id="tt0114709"),
    Movie("2", "The Matrix", 1999, ["Action"], imdb_id="tt0133093", titles={"de": "Matrix"}, attributes=FACTS),
    Movie("3", "Emma", 1996, ["Comedy"], imdb_id="tt0116191", shares_imdb_id=True),
    Movie("4", "Emma", 1996, ["Comedy"], imdb_id="tt0116191", shares_imdb_id=True),
    Movie("a:::b", "Colons", None, ["Action:::005", "Action"]),
    Movie("é/%3A", "No Genre"),
]
MOVIE_IDS = [*(movie.movie_id for movie in MOVIES), "not in the catalogue"]
USERS = ["1", "1:::votes", "2", "zoë"]
RATINGS = [*HALF_STARS.ratings, None, None]
# Few, so that ties and late events are common. They are on three days of two months.
TIMES = range(1_601_400_000_000, 1_601_600_000_000, 36_000_000)

vote_lists = strategies.lists(
    strategies.tuples(*map(strategies.sampled_from, (USERS, MOVIE_IDS, RATINGS, TIMES))), max_size=40
)


def placeholder(movie_id):
    """An item of a home that has no catalogue."""
    return Movie(movie_id, title=movie_id)


def random_votes(rng, count):
    return [tuple(map(rng.choice, (USERS, MOVIE_IDS, RATINGS, TIMES))) for _ in range(count)]


EDITS = {
    "title": ["A", "B", "The Matrix"],
    "year": [None, 2001],
    "genres": [[], ["Comedy"], ["War", "Action"]],
    "imdb_id": [None, "tt0114709", "tt0000001"],
    "cast": [[], ["Ann Lee"]],
    "hidden": [True, False],
    "type": ["movie", "movie", "series"],
    "original_title": [None, "O"],
    "titles": [{"de": "D"}, {"de": None, "pt-BR": "P"}, {"de": "null", "pt-BR": None}],
    "attributes": [
        {"age": 6},
        {"age": None, "shops": []},
        {"age": "6", "free": True},
        {"age": 1e-7, "price": 0.1 + 0.2},
    ],
}
SEGMENTS = ["country", "age", "plan"]
PROFILES = {
    "country": [None, "DE", "DE", "GB", "null", 'é:::"\\😀'],
    "age": [None, 17, 18, 64, 65, "25-34"],
    "birth_year": [None, 1870, 1940, 1990, 2199],
    "plan": [None, True, "true", 1, "1"],
    "town": ["Oslo", None],
}


def random_events(rng, count, *, with_merges=True, later_ms=0):
    """Of every kind."""

    def one():
        user, movie, time_ms, kind = (
            rng.choice(USERS),
            rng.choice(MOVIE_IDS),
            rng.choice(TIMES) + later_ms,
            rng.random(),
        )
        if kind < 0.1:
            return Ban(user, rng.random() < 0.5, time_ms)
        if kind > 0.8:
            fields = {name: rng.choice(PROFILES[name]) for name in rng.sample(list(PROFILES), 3)}
            return Profile(user, fields, time_ms, time_ms)
        if kind < 0.3:
            edits = EDITS | ({"merged_into": [None, *MOVIE_IDS[:2]]} if with_merges else {})
            return Edit(movie, {name: rng.choice(edits[name]) for name in rng.sample(list(edits), 3)}, time_ms)
        event_type = rng.choice([*EventType, *[EventType.RATING] * 8])
        rating = rng.choice(HALF_STARS.ratings)
        return checked_event(event_type, user, movie, scale=HALF_STARS, received_ms=time_ms, rating=rating)

    return [one() for _ in range(count)]
