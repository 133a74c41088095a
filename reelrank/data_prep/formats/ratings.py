"""Tables of ratings and of tags: MovieLens's, prep's two parts of its ratings, or spreadsheets like them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.formats.base import GENRES, MOVIE_ID, RATING, TITLE, USER_ID, YEAR, TableFormat
from reelrank.data_prep.parse.headers import Layout, Synonyms
from reelrank.data_prep.text import TextFile

TIMESTAMP = "timestamp ts tstamp epoch unixtime unixtimestamp timestampms timestamputc timems unixreviewtime"
RATED = "datetime ratedat ratedon daterated rateddate ratingdate ratingtime reviewdate dateandtime dateutc"
WATCHED = (
    "watchedat watchedon watcheddate datewatched watchdate lastwatched lastwatchedat dateseen seenon seenat viewedat "
    "viewedon dateviewed viewingdate"
)
ADDED = "dateadded addedat addedon addeddate datelogged loggedat loggedon datecreated createdon createddate"


class Ratings(TableFormat):
    name = "ratings"
    subject = "ratings"
    has_any_scale = True
    file_names = ("ratings.csv", "ratings_batch_input.csv", "ratings_stream.csv")
    example = "userId,movieId,rating,timestamp"
    required: ClassVar[Synonyms] = {"user_id": USER_ID, "movie_id": MOVIE_ID, "rating": RATING}
    optional: ClassVar[Synonyms] = {
        "timestamp": TIMESTAMP.split(),
        "date": f"{RATED} date updatedat createdat created {WATCHED} when day {ADDED}".split(),
        "time": ("time",),
        "kind": ("kind",),
        "show": ("show", "showid"),
        "title": (*TITLE, "originaltitle"),
        "year": YEAR,
        "genres": GENRES,
    }

    def layout(self, file: TextFile) -> Layout | None:
        layout = super().layout(file)
        return layout and replace(layout, columns=_usable(layout.columns))

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        return map(with_one_time, super().read(file))


def _usable(columns: dict[str, int]) -> dict[str, int]:
    """A year and genres are of use only with a title."""
    return {field: index for field, index in columns.items() if "title" in columns or field not in ("year", "genres")}


def with_one_time(rows: pa.Table) -> pa.Table:
    """A column named `time` may hold the whole time, or only the time of day beside a date."""
    if "time" not in rows.column_names or "timestamp" in rows.column_names:
        return rows
    if "date" not in rows.column_names:
        return rows.rename_columns({"time": "timestamp"})
    has_clock = pc.match_substring_regex(rows["time"], r"(?i)^\s*\d\d?(?:[:.h]\d\d| ?[ap]m)")
    joined = pc.if_else(has_clock, pc.binary_join_element_wise(rows["date"], rows["time"], " "), rows["date"])
    return rows.drop_columns("date").append_column("date", joined)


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
