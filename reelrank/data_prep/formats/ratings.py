"""A table of ratings: MovieLens's ratings.csv, prep's two parts of it, or a spreadsheet like them."""

from collections.abc import Iterator
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.formats.base import MOVIE_ID, RATING, USER_ID, TableFormat
from reelrank.data_prep.headers import Synonyms, find_columns
from reelrank.data_prep.text import TextFile

_TIMESTAMP = "timestamp ts tstamp epoch unixtime unixtimestamp timestampms timestamputc timems"
_DATE = (
    "datetime ratedat ratedon daterated rateddate ratingdate ratingtime reviewdate dateandtime dateutc date "
    "updatedat createdat created watchedat watchedon watcheddate datewatched when day"
)


class Ratings(TableFormat):
    name = "ratings"
    subject = "ratings"
    has_any_scale = True
    file_names = ("ratings.csv", "ratings_batch_input.csv", "ratings_stream.csv")
    example = "userId,movieId,rating,timestamp"
    required: ClassVar[Synonyms] = {"user_id": USER_ID, "movie_id": MOVIE_ID, "rating": RATING}
    optional: ClassVar[Synonyms] = {
        "timestamp": _TIMESTAMP.split(),
        "date": _DATE.split(),
        "time": ("time",),
        "kind": ("kind",),
        "show": ("show", "showid"),
    }

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        return map(with_one_time, super().read(file))


def rating_columns(file: TextFile, names: list[str]) -> dict[str, str]:
    """Which of `names` holds each field. Empty unless they are those of a ratings table."""
    columns = find_columns(file, names, Ratings.required, Ratings.optional) or {}
    return {field: names[index] for field, index in columns.items()}


def with_one_time(rows: pa.Table) -> pa.Table:
    """A column named `time` may hold the whole time, or only the time of day beside a date."""
    if "time" not in rows.column_names or "timestamp" in rows.column_names:
        return rows
    if "date" not in rows.column_names:
        return rows.rename_columns({"time": "timestamp"})
    has_clock = pc.match_substring_regex(rows["time"], r"(?i)^\s*\d\d?(?:[:.h]\d\d| ?[ap]m)")
    joined = pc.if_else(has_clock, pc.binary_join_element_wise(rows["date"], rows["time"], " "), rows["date"])
    return rows.drop_columns("date").append_column("date", joined)
