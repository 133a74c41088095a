"""One person's ratings or watches, in any table that names films by title or by a link."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.formats.base import IMDB_ID, MOVIE_ID, TITLE, TMDB_ID, USER_ID, WATCH_WORD, YEAR
from reelrank.data_prep.formats.times import ADDED, RATED, UPDATED, WATCHED, DatedTable, time_columns
from reelrank.data_prep.options import name_key
from reelrank.data_prep.parse.cells import by_distinct_value, folded, numbers, trimmed
from reelrank.data_prep.parse.headers import Layout, Synonyms, find_layout
from reelrank.data_prep.parse.rows import with_columns
from reelrank.data_prep.text import TextFile
from reelrank.domain.errors import ReelrankError
from reelrank.domain.scale import HALF_STARS, Scale

logger = logging.getLogger(__name__)

_LOGGED = f"date createdat created {ADDED} {UPDATED}"
TIMES = time_columns(f"{RATED} {WATCHED} {_LOGGED} when", _LOGGED)
FILM: Synonyms = {
    "imdb_id": (*IMDB_ID, "const", "movieidsimdb", "idsimdb"),
    "title": (*TITLE, "movie", "film", "name", "originaltitle"),
    "original_title": ("originaltitle",),
    "tmdb_id": (*TMDB_ID, "movieidstmdb", "idstmdb"),
    "year": (*YEAR, "releasedate", "released"),
    "type": ("titletype", "mediatype", "contenttype", "itemtype", "type", "medium", "kind", "format", "category"),
}
_OWN_RATING = [
    f"{whose}{word}{most}"
    for whose in ("my", "your", "user", "personal", "own", "")
    for word in ("rating", "starrating", "stars", "score", "ratings", "vote", "grade")
    for most in ("", *(f"{of}{top}" for of in ("", "outof", "of", "0", "1") for top in (5, 10, 100)))
]
# No zero, which in such a table stands for "not rated".
_OUT_OF = {"5": HALF_STARS, "10": Scale(0.1, 10, 0.1), "100": Scale(1, 100, 1)}
_TOP_IN_HEADER = re.compile(r"(?<![\d.])(5|10|100)\D*$")
_TOP_IN_CELL = re.compile(r"(?:/|out of) *(5|10|100)$")
_OF_TEN_POINT_TRACKERS = ("traktid", "movieidstrakt", "simklid", "malid", "anidbid")


class Personal(DatedTable):
    subject = "ratings"
    file_names = ()
    is_personal = True

    def _named_layout(self, file: TextFile) -> Layout | None:
        return _without_length(super()._named_layout(file))


class AnyPersonal(Personal):
    """Known by no tracker's columns, so without --user it may be any stray table."""

    optional: ClassVar[Synonyms] = {**FILM, **TIMES}

    def _named_layout(self, file: TextFile) -> Layout | None:
        names = "imdb_id", "title", "tmdb_id"
        layouts = (find_layout(file, {**self.required, field: FILM[field]}, self.optional) for field in names)
        layout = _without_length(next(filter(None, layouts), None))
        return None if layout is None or is_of_many(file, layout) else replace(layout, shortest_row=1)


class PersonalTable(AnyPersonal):
    name = "personal"
    example = "Title,Year,Rating"
    has_any_scale = True
    required: ClassVar[Synonyms] = {"rating": _OWN_RATING}

    def _named_layout(self, file: TextFile) -> Layout | None:
        layout = super()._named_layout(file)
        ratings = layout.first_cells(file, layout.columns["rating"]) if layout else []
        is_of_words = ratings and not any(re.match(r"[\d★½]|[.,]\d", cell) for cell in ratings)  # such as PG-13
        return None if is_of_words else layout

    def scale_shown(self, file: TextFile) -> Scale | None:
        if top := self._stated_top(file):
            return _OUT_OF[top]
        values = [numbers(rows["rating"]).to_numpy() for rows in self.read(file)]
        if top := _top_shown(file.name, np.concatenate([np.empty(0), *values])):
            logger.info("Taking the ratings of %s as out of %s. If they are not, give --scale.", file.name, top)
        return _OUT_OF[top] if top else None

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        top = self._stated_top(file)
        for rows in super().read(file):
            ratings = by_distinct_value(rows["rating"].combine_chunks(), lambda cells: _bare(cells, top))
            yield with_columns(rows, rating=ratings)

    def _stated_top(self, file: TextFile) -> str | None:
        """From `Rating10`, `Score (out of 10)`, `8/10`, a row of stars or a tracker's id."""
        if (layout := self.layout(file)) is None:
            return None
        cells = layout.first_cells(file, index := layout.columns["rating"])
        matches = [_TOP_IN_HEADER.search(layout.names[index]), *map(_TOP_IN_CELL.search, cells)]
        if match := next(filter(None, matches), None):
            return match[1]
        if any("★" in cell for cell in cells):
            return "5"
        return None if layout.keys.isdisjoint(_OF_TEN_POINT_TRACKERS) else "10"


class WatchHistory(AnyPersonal):
    """Netflix's short history is one."""

    name = "watch-history"
    example = "Title,Date"
    required: ClassVar[Synonyms] = {"date": [*WATCHED.split(), "date"]}
    optional: ClassVar[Synonyms] = {**FILM, "fallback_date": TIMES["fallback_date"], "time": TIMES["time"]}

    def _named_layout(self, file: TextFile) -> Layout | None:
        """A bare `Date` is a watch's if the file's name says so, or no other column could say what happened then."""
        layout = super()._named_layout(file)
        if layout is None or PersonalTable().recognises(file) or "watchlist" in file.source.file_name:
            return None
        is_said = "date" in file.choices.headers or "history" in file.source.file_name
        is_bare = name_key(layout.names[layout.columns["date"]]) == "date" and not is_said
        return None if is_bare and layout.spare(file) else layout

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        return (with_columns(rows, rating=WATCH_WORD) for rows in super().read(file))


def is_of_many(file: TextFile, layout: Layout) -> bool:
    chosen = file.choices.chosen_among(layout.names).get("user_id")
    users = [index for index, name in enumerate(layout.names) if name_key(name) in USER_ID or index == chosen]
    has_ids = not layout.keys.isdisjoint(MOVIE_ID) or "movie_id" in file.choices.headers
    return any(has_ids or len({*layout.first_cells(file, index)}) > 1 for index in users)


def _without_length(layout: Layout | None) -> Layout | None:
    """With no date beside it, "time" may well be the film's length."""
    return layout.without("time") if layout and "date" not in layout.columns else layout


def _top_shown(name: str, ratings: np.ndarray) -> str | None:
    """None if they fit 5. A few that are above it may be slips, or the best marks of a harsh critic."""
    ratings = ratings[(ratings > 0) & (ratings <= 100)]
    over_5, over_10, over_20 = (np.sum(ratings > top) / max(1, len(ratings)) for top in (5, 10, 20))
    if over_20 >= 0.5:
        return "100"
    if over_10 <= 0.05 and over_5 == over_10:
        return None
    if over_10 <= 0.05 and over_5 >= 0.2:
        return "10"
    raise ReelrankError(
        f"{name} does not say what its ratings are out of, and their values do not settle it. "
        "Name the column like 'Rating (out of 10)'. Or give their scale, as in --scale 1:10:1."
    )


def _bare(ratings: pa.Array, top: str | None) -> pa.Array:
    """Numbers alone. A rating out of anything but `top` stays as it is, to be rejected."""
    is_stars = pc.match_substring_regex(ratings := trimmed(ratings), "^(?:★+½?|½)☆*$")
    stars = pc.add(pc.count_substring(ratings, "★"), pc.divide(pc.count_substring(ratings, "½"), 2.0))
    plain = pc.replace_substring_regex(folded(ratings), rf"(\d) *(?:(?:/|out of) *{top or 5}|stars?)$", r"\1")
    return pc.if_else(is_stars, stars.cast(pa.string()), plain)
