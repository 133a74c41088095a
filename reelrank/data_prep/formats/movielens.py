"""MovieLens's links.csv, u.item and .dat files. Its other files are `ratings`, `movies` and `headerless`."""

from collections.abc import Iterator
from typing import ClassVar

import pyarrow as pa

from reelrank.data_prep.formats.base import IMDB_ID, MOVIE_ID, TMDB_ID, TableFormat
from reelrank.data_prep.formats.lines import LineFormat, mostly_match
from reelrank.data_prep.formats.movies import GENRE, with_genres
from reelrank.data_prep.parse.headers import Synonyms
from reelrank.data_prep.text import LATIN_1, TextFile

_GENRES = (
    "Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy Film-Noir Horror Musical Mystery "
    "Romance Sci-Fi Thriller War Western"
)
_UNUSED = ("released", "on_video", "address", "unknown")  # the last is a flag, but no genre
# MovieLens's ids have up to six digits. Longer ones are IMDb numbers, as in MovieTweetings.
_MOVIE = r"\d{1,6}"


class Links(TableFormat):
    name = "links"
    subject = "links"
    file_names = ("links.csv",)
    example = "movieId,imdbId,tmdbId"
    required: ClassVar[Synonyms] = {"movie_id": MOVIE_ID, "imdb_id": IMDB_ID}
    optional: ClassVar[Synonyms] = {"tmdb_id": TMDB_ID}


class Items100k(LineFormat):
    name = "movielens-100k-movies"
    subject = "movies"
    file_names = ("u.item",)
    companions = ("u[1-5ab].base", "u[1-5ab].test", "u.user", "u.genre", "u.info", "u.occupation")
    example = "1|Toy Story (1995)|01-Jan-1995|||0|0|0|1|1|1|0|0|0|0|0|0|0|0|0|0|0|0|0"
    encoding = LATIN_1
    shape = r"\d+(?:\|[^|]*){4}(?:\|[01]){19}"
    separator = "|"
    fields = ("movie_id", "title", *_UNUSED, *(GENRE + genre for genre in _GENRES.split()))

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        return (with_genres(rows.drop_columns(_UNUSED)) for rows in super().read(file))


class DatRatings(LineFormat):
    name = "movielens-dat-ratings"
    subject = "ratings"
    file_names = ("ratings.dat",)
    companions = ("users.dat", "tags.dat", "r[1-5ab].train", "r[1-5ab].test")
    example = "1::1193::4.5::978300760"
    shape = rf"[^:]+::{_MOVIE}::[\d.]+::\d+"
    separator = "::"
    fields = ("user_id", "movie_id", "rating", "timestamp")

    def can_read(self, file: TextFile) -> bool:
        return mostly_match(r"[^:]+::[^:]+::[\d.]+::.+", file.filled_head)


class DatMovies(LineFormat):
    name = "movielens-10m-movies"
    subject = "movies"
    file_names = ("movies.dat",)
    example = "1::Toy Story (1995)::Animation|Children"
    shape: ClassVar[str] = rf"{_MOVIE}::(?:(?!::).)+::[^:]*"
    separator = "::"
    fields = ("movie_id", "title", "genres")

    def recognises(self, file: TextFile) -> bool:
        return super().recognises(file) and not _is_1m(file)

    def can_read(self, file: TextFile) -> bool:
        return mostly_match(r"[^:]+::(?:(?!::).)+::[^:]*", file.filled_head)


class Latin1DatMovies(DatMovies):
    name = "movielens-1m-movies"
    example = "1::Toy Story (1995)::Animation|Children's"
    encoding = LATIN_1

    def recognises(self, file: TextFile) -> bool:
        return mostly_match(self.shape, file.filled_head) and _is_1m(file)


def _is_1m(file: TextFile) -> bool:
    """1M has the genre Children's, from its first line on. Later editions call it Children."""
    return any("Children's" in line.rpartition("::")[2].split("|") for line in file.filled_head)
