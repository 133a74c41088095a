"""The exports of one person's ratings and watchlist from IMDb, TMDB and MovieLens."""

from collections.abc import Iterator
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.formats.base import IMDB_ID, TITLE, TMDB_ID, USER_ID, WATCHLIST_WORD
from reelrank.data_prep.formats.personal import FILM, TIMES, Personal
from reelrank.data_prep.parse.cells import is_unrated
from reelrank.data_prep.parse.headers import Layout, Synonyms
from reelrank.data_prep.parse.rows import cells_of, with_columns
from reelrank.data_prep.text import TextFile
from reelrank.domain.scale import Scale


class ImdbExport(Personal):
    """Its ratings, or its watchlist, which numbers its rows."""

    name = "imdb-export"
    example = "Const,Your Rating,Date Rated,Title,Year"
    scale = Scale(1, 10, 1)
    required: ClassVar[Synonyms] = {"imdb_id": ("const",)}
    optional: ClassVar[Synonyms] = {
        "rating": ("yourrating", "yourated"),
        **TIMES,
        **{field: FILM[field] for field in ("title", "original_title", "year", "type")},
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

    def _named_layout(self, file: TextFile) -> Layout | None:
        layout = super()._named_layout(file)
        return layout if layout and ("rating" in layout.columns or "position" in layout.keys) else None

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        layout = self.layout(file)
        for rows in super().read(file):
            if "rating" in rows.column_names:
                yield rows
                rows = rows.filter(pc.and_(is_unrated(cells_of(rows, "rating")), rows["fault"].is_null()))
            if layout and "position" in layout.keys and len(rows):
                yield with_columns(rows, rating=WATCHLIST_WORD)


class TmdbExport(Personal):
    """Its watchlist has the same columns as its ratings, so only the file's name tells. It dates no entry."""

    name = "tmdb-export"
    example = "TMDb ID,IMDb ID,Type,Name,Release Date,Rating,Your Rating,Date Rated"
    scale = Scale(0.5, 10, 0.5)
    required: ClassVar[Synonyms] = {
        "tmdb_id": TMDB_ID,
        "type": ("type",),
        "title": ("name",),
        "rating": ("yourrating",),
    }
    optional: ClassVar[Synonyms] = {"imdb_id": IMDB_ID, "year": FILM["year"], **TIMES}
    known_columns = ("rating", "seasonnumber", "episodenumber")

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        for rows in super().read(file):
            if "watchlist" in file.source.file_name:
                undated = rows.select([name for name in rows.column_names if name != "date"])
                rows = with_columns(undated, rating=WATCHLIST_WORD)
            yield rows


class MovieLensExport(Personal):
    """Its `movie_id` is MovieLens's, which need not be the catalogue's. The wishlist has no ratings."""

    name = "movielens-export"
    example = "movie_id,imdb_id,tmdb_id,rating,average_rating,title"
    required: ClassVar[Synonyms] = {"imdb_id": IMDB_ID, "tmdb_id": TMDB_ID, "title": TITLE}
    optional: ClassVar[Synonyms] = {"rating": ("rating",), **TIMES}
    known_columns = ("movieid", "averagerating")

    def _named_layout(self, file: TextFile) -> Layout | None:
        layout = super()._named_layout(file)
        if layout is None or not layout.keys.issuperset(self.known_columns) or layout.keys.intersection(USER_ID):
            return None
        return layout if "rating" in layout.columns or "wishlist" in file.source.file_name else None

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        for rows in super().read(file):
            yield rows if "rating" in rows.column_names else with_columns(rows, rating=WATCHLIST_WORD)
