"""MovieTweetings: `::` files like MovieLens's, but out of ten, and with IMDb numbers as ids."""

from collections.abc import Iterator

import pyarrow as pa

from reelrank.data_prep.formats.lines import mostly_match
from reelrank.data_prep.formats.movielens import DatMovies, DatRatings
from reelrank.data_prep.text import TextFile
from reelrank.domain.scale import Scale

_IMDB_NUMBER = r"\d{7,8}"


class TweetedRatings(DatRatings):
    name = "movietweetings-ratings"
    example = "1::0133093::9::1365029107"
    shape = rf"[^:]+::{_IMDB_NUMBER}::[\d.]+::\d+"
    scale = Scale(0, 10, 1)


class TweetedMovies(DatMovies):
    name = "movietweetings-movies"
    example = "0133093::The Matrix (1999)::Action|Sci-Fi"
    shape = rf"{_IMDB_NUMBER}::(?:(?!::).)+::[^:]*"

    def recognises(self, file: TextFile) -> bool:
        return mostly_match(self.shape, file.filled_head)

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        return (rows.append_column("imdb_id", rows["movie_id"]) for rows in super().read(file))
