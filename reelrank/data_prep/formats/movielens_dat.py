"""The `::` files of MovieLens 1M and 10M."""

from typing import ClassVar

from reelrank.data_prep.formats.lines import LineFormat, mostly_match
from reelrank.data_prep.text import LATIN_1, TextFile

# MovieLens's ids have up to six digits. Longer ones are IMDb numbers, as in MovieTweetings.
_MOVIE = r"\d{1,6}"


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
