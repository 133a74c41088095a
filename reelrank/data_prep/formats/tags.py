"""The tags that users gave to movies: MovieLens's tags.csv, or a table like it."""

from collections.abc import Iterator
from typing import ClassVar

import pyarrow as pa

from reelrank.data_prep.formats.base import MOVIE_ID, USER_ID, TableFormat
from reelrank.data_prep.formats.ratings import Ratings, with_one_time
from reelrank.data_prep.parse.headers import Synonyms
from reelrank.data_prep.text import TextFile


class Tags(TableFormat):
    name = "tags"
    subject = "tags"
    file_names = ("tags.csv",)
    companions = ("genome-scores.csv", "genome-tags.csv")
    example = "userId,movieId,tag,timestamp"
    required: ClassVar[Synonyms] = {"user_id": USER_ID, "movie_id": MOVIE_ID, "tag": ("tag",)}
    optional: ClassVar[Synonyms] = {name: Ratings.optional[name] for name in ("timestamp", "date", "time")}

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        return map(with_one_time, super().read(file))
