"""Tables of ratings and of tags: MovieLens's, prep's two parts of its ratings, or spreadsheets like them."""

from typing import ClassVar

from reelrank.data_prep.formats.base import GENRES, MOVIE_ID, RATING, TITLE, USER_ID, YEAR
from reelrank.data_prep.formats.times import ADDED, RATED, UPDATED, WATCHED, DatedTable, time_columns
from reelrank.data_prep.parse.headers import Layout, Synonyms
from reelrank.data_prep.text import TextFile

_DATES = f"{RATED} date {UPDATED} createdat created {WATCHED} when day {ADDED}"
_TIMES = time_columns(_DATES, _DATES)


class Ratings(DatedTable):
    name = "ratings"
    subject = "ratings"
    has_any_scale = True
    file_names = ("ratings.csv", "ratings_batch_input.csv", "ratings_stream.csv")
    example = "userId,movieId,rating,timestamp"
    required: ClassVar[Synonyms] = {"user_id": USER_ID, "movie_id": MOVIE_ID, "rating": RATING}
    optional: ClassVar[Synonyms] = {
        **_TIMES,
        "kind": ("kind",),
        "show": ("show", "showid"),
        "title": (*TITLE, "originaltitle"),
        "year": YEAR,
        "genres": GENRES,
    }

    def _named_layout(self, file: TextFile) -> Layout | None:
        """A year and genres are of use only with a title."""
        layout = super()._named_layout(file)
        return layout.without("year", "genres") if layout and "title" not in layout.columns else layout


class Tags(DatedTable):
    name = "tags"
    subject = "tags"
    file_names = ("tags.csv",)
    companions = ("genome-scores.csv", "genome-tags.csv")
    example = "userId,movieId,tag,timestamp"
    required: ClassVar[Synonyms] = {"user_id": USER_ID, "movie_id": MOVIE_ID, "tag": ("tag",)}
    optional: ClassVar[Synonyms] = _TIMES
