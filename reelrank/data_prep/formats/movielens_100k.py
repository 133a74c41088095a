"""MovieLens 100K's u.item. Its u.data is `headerless` ratings."""

from collections.abc import Iterator

import pyarrow as pa

from reelrank.data_prep.formats.lines import LineFormat
from reelrank.data_prep.formats.movie_genres import GENRE, with_genres
from reelrank.data_prep.text import LATIN_1, TextFile

_GENRES = (
    "Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy Film-Noir Horror Musical Mystery "
    "Romance Sci-Fi Thriller War Western"
)
_UNUSED = ("released", "on_video", "address", "unknown")  # the last is a flag, but no genre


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
