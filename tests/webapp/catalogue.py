"""A few movies with made-up votes, and the odd ids that a catalogue may hold."""

from reelrank.domain.movies import Movie

ODD_IDS = ["a/b", "/lead//trail/", "a+b c", "x:::y", "Amélie 映画", "100%2F", "why?#", "a/ratings"]
HOSTILE_TITLE = '<script>alert("x")</script> & Co'

MOVIES = [
    Movie(
        "1", "The Matrix", 1999, ["Action", "Sci-Fi"], imdb_id="tt0133093", overview="A rude awakening.", runtime=136
    ),
    Movie("2", "The Matrix Reloaded", 2003, ["Action", "Sci-Fi"]),
    Movie("3", "Hamlet", 1948, ["Drama"]),
    Movie("4", "Hamlet", 1996, ["Drama"]),
    Movie("5", "Amélie", 2001, ["Comedy"]),
    Movie("6", "Unseen", 2020, ["Western"]),
    Movie("7", HOSTILE_TITLE),
    *(Movie(movie_id, f"Oddity {number}") for number, movie_id in enumerate(ODD_IDS)),
]

VOTES = [
    *((f"u{number}", "1", 4.0 if number < 10 else 5.0, 1000) for number in range(30)),
    ("u0", "2", 2.0, 2000),
    ("u1", "2", 3.0, 2000),
    ("u0", "3", 5.0, 3000),
    ("u0", "5", 4.0, 4000),
]
