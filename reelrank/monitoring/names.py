"""What an alert calls a movie."""

from collections.abc import Callable

from reelrank.serving.directory import Directory
from reelrank.serving.generation import Tables
from reelrank.serving.rows import read_movies
from reelrank.serving.store import Store

Namer = Callable[[str], str]


def movie_name(store: Store, movie_id: str) -> str:
    """With its title, once a batch has published one."""
    generation = Directory(store).live()
    movie = read_movies(Tables(store, generation), [movie_id]).get(movie_id) if generation else None
    return f"{movie.title} (movie {movie_id})" if movie and movie.title != movie_id else f"movie {movie_id}"
