"""One person's ratings, which name films by title or IMDb id: the exports of IMDb and MovieLens, or any such table."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.formats.base import (
    IMDB_ID,
    MOVIE_ID,
    TITLE,
    TMDB_ID,
    USER_ID,
    WATCHLIST_WORD,
    YEAR,
    TableFormat,
)
from reelrank.data_prep.formats.ratings import ADDED, RATED, TIMESTAMP, WATCHED, with_one_time
from reelrank.data_prep.options import name_key
from reelrank.data_prep.parse.cells import by_distinct_value, folded, is_unrated, numbers, trimmed
from reelrank.data_prep.parse.headers import Layout, Synonyms, find_layout
from reelrank.data_prep.text import TextFile
from reelrank.domain.scale import HALF_STARS, Scale

logger = logging.getLogger(__name__)

_LOGGED = f"date createdat created {ADDED} updatedat modified"
TIMES: Synonyms = {
    "timestamp": TIMESTAMP.split(),
    "date": f"{RATED} {WATCHED} {_LOGGED} when".split(),
    "fallback_date": _LOGGED.split(),
    "time": ("time",),
}
_FILM: Synonyms = {
    "imdb_id": (*IMDB_ID, "const", "movieidsimdb", "idsimdb"),
    "title": (*TITLE, "movie", "film", "name", "originaltitle"),
    "original_title": ("originaltitle",),
    "tmdb_id": TMDB_ID,
    "year": (*YEAR, "releasedate", "released"),
    "type": ("titletype", "mediatype", "type"),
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


class Personal(TableFormat):
    subject = "ratings"
    file_names = ()
    is_personal = True

    def layout(self, file: TextFile) -> Layout | None:
        layout = self._any_layout(file)
        # With no date beside it, "time" may well be the film's length.
        return layout.without("time", "fallback_date") if layout and "date" not in layout.columns else layout

    def _any_layout(self, file: TextFile) -> Layout | None:
        return super().layout(file)

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        for rows in super().read(file):
            if "fallback_date" in rows.column_names and "date" in rows.column_names:
                dates = pc.if_else(pc.equal(trimmed(rows["date"]), ""), rows["fallback_date"], rows["date"])
                rows = rows.drop_columns(["date", "fallback_date"]).append_column("date", dates)
            yield with_one_time(rows)


class ImdbExport(Personal):
    """Its ratings, or its watchlist, which numbers its rows."""

    name = "imdb-export"
    example = "Const,Your Rating,Date Rated,Title,Year"
    scale = Scale(1, 10, 1)
    required: ClassVar[Synonyms] = {"imdb_id": ("const",)}
    optional: ClassVar[Synonyms] = {
        "rating": ("yourrating", "yourated"),
        **TIMES,
        **{field: _FILM[field] for field in ("title", "original_title", "year", "type")},
    }
    known_columns = (
        "position",
        "modified",
        "description",
        "url",
        "imdbrating",
        "runtime",
        "genres",
        "numvotes",
        "releasedate",
        "directors",
    )

    def _any_layout(self, file: TextFile) -> Layout | None:
        layout = super()._any_layout(file)
        return layout if layout and ("rating" in layout.columns or "position" in layout.keys) else None

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        layout = self.layout(file)
        for rows in super().read(file):
            if "rating" in rows.column_names:
                yield rows
                rows = rows.filter(pc.and_(is_unrated(rows["rating"]), rows["fault"].is_null()))
            if layout and "position" in layout.keys and len(rows):
                yield with_rating(rows, pa.repeat(WATCHLIST_WORD, len(rows)))


class MovieLensExport(Personal):
    """Its `movie_id` is MovieLens's, which need not be the catalogue's. The wishlist has no ratings."""

    name = "movielens-export"
    example = "movie_id,imdb_id,tmdb_id,rating,average_rating,title"
    required: ClassVar[Synonyms] = {"imdb_id": IMDB_ID, "tmdb_id": TMDB_ID, "title": TITLE}
    optional: ClassVar[Synonyms] = {"rating": ("rating",), **TIMES}
    known_columns = ("movieid", "averagerating")

    def _any_layout(self, file: TextFile) -> Layout | None:
        layout = super()._any_layout(file)
        if layout is None or not layout.keys.issuperset(self.known_columns) or layout.keys.intersection(USER_ID):
            return None
        return layout if "rating" in layout.columns or "wishlist" in file.source.file_name else None

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        for rows in super().read(file):
            yield rows if "rating" in rows.column_names else with_rating(rows, pa.repeat(WATCHLIST_WORD, len(rows)))


class PersonalTable(Personal):
    name = "personal"
    example = "Title,Year,Rating"
    has_any_scale = True
    required: ClassVar[Synonyms] = {"rating": _OWN_RATING}
    optional: ClassVar[Synonyms] = {**_FILM, **TIMES}

    def _any_layout(self, file: TextFile) -> Layout | None:
        layouts = (
            find_layout(file, {**self.required, field: _FILM[field]}, self.optional) for field in ("imdb_id", "title")
        )
        if (layout := next(filter(None, layouts), None)) is None or _is_of_many(file, layout):
            return None
        ratings = layout.first_cells(file, layout.columns["rating"])
        if ratings and not any(re.match(r"[\d★½]|[.,]\d", cell) for cell in ratings):  # such as PG-13
            return None
        return replace(layout, shortest_row=1)

    def scale_shown(self, file: TextFile) -> Scale | None:
        if (layout := self.layout(file)) is None:
            return None
        header, cells = layout.names[layout.columns["rating"]], layout.first_cells(file, layout.columns["rating"])
        if top := _stated_top(header, cells):
            return _OUT_OF[top]
        values = numbers(pa.array(cells, pa.string())).drop_null().to_pylist()
        for lowest, top in (5, "10"), (20, "100"):
            if 2 * sum(lowest < value <= int(top) for value in values) >= len(values) > 0:
                logger.info("Taking the ratings of %s as out of %s. If they are not, give --scale.", file.name, top)
                return _OUT_OF[top]
        return None

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        if (layout := self.layout(file)) is None:
            return
        top = _stated_top(layout.names[layout.columns["rating"]], layout.first_cells(file, layout.columns["rating"]))
        for rows in super().read(file):
            yield with_rating(rows, by_distinct_value(rows["rating"].combine_chunks(), lambda cells: _bare(cells, top)))


def with_rating(rows: pa.Table, ratings: pa.Array) -> pa.Table:
    return rows.select([name for name in rows.column_names if name != "rating"]).append_column("rating", ratings)


def _is_of_many(file: TextFile, layout: Layout) -> bool:
    chosen = file.choices.chosen_among(layout.names).get("user_id")
    users = [index for index, name in enumerate(layout.names) if name_key(name) in USER_ID or index == chosen]
    has_ids = not layout.keys.isdisjoint(MOVIE_ID) or "movie_id" in file.choices.headers
    return any(has_ids or len({*layout.first_cells(file, index)}) > 1 for index in users)


def _stated_top(header: str, cells: list[str]) -> str | None:
    """From `Rating10`, `Score (out of 10)`, `8/10` or a row of stars."""
    matches = [_TOP_IN_HEADER.search(header), *map(_TOP_IN_CELL.search, cells)]
    if match := next(filter(None, matches), None):
        return match[1]
    return "5" if any("★" in cell for cell in cells) else None


def _bare(ratings: pa.Array, top: str | None) -> pa.Array:
    """Numbers alone. A rating out of anything but `top` stays as it is, to be rejected."""
    is_stars = pc.match_substring_regex(ratings := trimmed(ratings), "^(?:★+½?|½)☆*$")
    stars = pc.add(pc.count_substring(ratings, "★"), pc.divide(pc.count_substring(ratings, "½"), 2.0))
    plain = pc.replace_substring_regex(folded(ratings), rf"(\d) *(?:(?:/|out of) *{top or 5}|stars?)$", r"\1")
    return pc.if_else(is_stars, stars.cast(pa.string()), plain)
