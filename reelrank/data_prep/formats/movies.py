"""Tables of movies: MovieLens's movies.csv, the one-hot movie_genres.csv, and a site's own catalogue."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.formats.base import (
    DETAIL_COLUMNS,
    GENRES,
    IMDB_ID,
    MOVIE_ID,
    RATING,
    TITLE,
    TMDB_ID,
    USER_ID,
    YEAR,
    TableFormat,
    find_layout_of_movies,
)
from reelrank.data_prep.formats.kaggle import goes_by_tmdb_id
from reelrank.data_prep.options import keyed_field, name_key
from reelrank.data_prep.parse.cells import formulas_unescaped, trimmed
from reelrank.data_prep.parse.headers import Layout, Synonyms
from reelrank.data_prep.parse.movie_details import STATED
from reelrank.data_prep.parse.rows import with_columns, with_fault
from reelrank.data_prep.text import TextFile

GENRE = "genre:"  # begins the name of a 0/1 column

_YES = ["1", "1.0", "1,0", "true"]
_NO = ["0", "0.0", "0,0", "false"]


class Movies(TableFormat):
    name = "movies"
    subject = "movies"
    file_names: ClassVar[tuple[str, ...]] = ("movies.csv",)
    example = "movieId,title,genres"
    required: ClassVar[Synonyms] = {
        "movie_id": (*(name for name in MOVIE_ID if name.endswith("id")), "id", "movie", "film", "item"),
        "title": (*TITLE, "name", "movie", "film", "originaltitle"),
    }
    optional: ClassVar[Synonyms] = {
        "genres": GENRES,
        "year": YEAR,
        "imdb_id": IMDB_ID,
        "tmdb_id": TMDB_ID,
        "original_title": ("originaltitle",),
        "type": ("type", "titletype", "contenttype", "mediatype"),
        **DETAIL_COLUMNS,
    }

    def layout(self, file: TextFile) -> Layout | None:
        layout = super().layout(file)
        # A table with users in it is about something else.
        if layout is None or not layout.keys.isdisjoint(USER_ID) or goes_by_tmdb_id(file, layout):
            return None
        if layout.columns == {"movie_id": 0, "year": 1, "title": 2} and not any(layout.names[3:]):
            return replace(layout, names=layout.names[:3], is_open_ended=True)  # as Netflix has it, without quotes
        # Without genres, a table with ratings or a bare "name" may be of people, and must not rename the movies.
        has_ratings = any(name_key(name) in RATING for name in layout.spare(file).values())
        is_bare = name_key(layout.names[layout.columns["title"]]) == "name" and not (
            "title" in file.choices.headers or _adds_facts(file, layout)
        )
        return None if (has_ratings or is_bare) and "genres" not in layout.columns else layout


class MovieGenres(Movies):
    name = "movie-genres"
    file_names = ("movie_genres.csv",)
    example = "movieId,title,imdbId,Action,Comedy"

    def layout(self, file: TextFile) -> Layout | None:
        layout = super().layout(file)
        if layout is None or "genres" in layout.columns:
            return None
        rows = layout.first_rows(file)
        genres = {
            GENRE + name: index
            for index, name in enumerate(formulas_unescaped(pa.array(layout.names)).to_pylist())
            if name and index not in layout.columns.values() and _are_flags([row[index].lower() for row in rows])
        }
        return replace(layout, columns=layout.columns | genres) if genres else None

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        return map(with_genres, super().read(file))


class MovieFacts(TableFormat):
    """Types, attributes or translated titles, for movies that another file names."""

    name = "movie-facts"
    subject = "movies"
    file_names = ()
    example = "movieId,type"
    required: ClassVar[Synonyms] = {"movie_id": Movies.required["movie_id"]}
    optional: ClassVar[Synonyms] = {field: Movies.optional[field] for field in STATED}

    def layout(self, file: TextFile) -> Layout | None:
        layout = super().layout(file) or find_layout_of_movies(file, {"imdb_id": IMDB_ID}, self.optional)
        if layout is None or not layout.keys.isdisjoint(USER_ID) or goes_by_tmdb_id(file, layout):
            return None
        is_plainly_so = (
            "type" in layout.columns and len(layout.columns) == len(layout.names) and "id" not in layout.keys
        )
        return layout if is_plainly_so or _adds_facts(file, layout) else None


def _adds_facts(file: TextFile, layout: Layout) -> bool:
    return "type" in file.choices.chosen_among(layout.names) or any(map(keyed_field, layout.columns))


def with_genres(rows: pa.Table) -> pa.Table:
    """Adds `genres`, from the 0/1 columns."""
    genres = pa.repeat("", len(rows))
    for column in (name for name in rows.column_names if name.startswith(GENRE)):
        genre, flags = column.removeprefix(GENRE), pc.utf8_lower(trimmed(rows[column]))
        is_flag = pc.is_in(flags, pa.array([*_YES, *_NO, ""]))
        rows = with_fault(rows, pc.invert(is_flag), f"the {genre} column must hold 0 or 1")
        named = pc.if_else(pc.is_in(flags, pa.array(_YES)), f"{genre}|", "")
        genres = pc.binary_join_element_wise(genres, named, "")
    return with_columns(rows, genres=genres)


def _are_flags(cells: list[str]) -> bool:
    """By majority, so that a typo costs its row and not the whole genre."""
    filled = [cell for cell in cells if cell]
    return 2 * sum(cell in _YES or cell in _NO for cell in filled) > len(filled)
