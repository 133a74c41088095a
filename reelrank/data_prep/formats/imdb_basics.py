"""IMDb's title.basics.tsv as a catalogue of its films, or of other types too. A movie's id is its IMDb id."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.formats.base import DETAIL_COLUMNS, GENRES, TITLE, YEAR, TableFormat
from reelrank.data_prep.parse.cells import by_distinct_value, unquoted
from reelrank.data_prep.parse.headers import Layout, Synonyms
from reelrank.data_prep.parse.movie_details import title_type
from reelrank.data_prep.parse.rows import with_columns
from reelrank.data_prep.text import TextFile
from reelrank.domain.errors import InvalidValue
from reelrank.domain.movies import MOVIE_TYPE

TYPES = (MOVIE_TYPE, "series", "episode", "short", "special", "video", "game")

# A spreadsheet quotes a cell with a comma or a quote in it. Any other quotes are the title's own.
_QUOTED_AGAIN = r'^"(?:[^"]|"")*(?:,|"")(?:[^"]|"")*"$'
_TEXTS = {"title", "original_title", "translated_title", "genres"}


class ImdbTable(TableFormat):
    """As IMDb publishes it, nothing is quoted."""

    subject = "movies"

    def layout(self, file: TextFile) -> Layout | None:
        if (layout := super().layout(file)) is None:
            return None
        is_as_published = layout.separator == "\t" and '"' not in file.head[layout.header_line - 1]
        return replace(layout, has_quoting=not is_as_published)

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        layout = self.layout(file)
        fields = _TEXTS.intersection(layout.columns) if layout and not layout.has_quoting else ()
        for rows in super().read(file):
            yield with_columns(rows, **{field: unquoted(rows[field], _QUOTED_AGAIN) for field in fields})


class ImdbBasics(ImdbTable):
    name = "imdb-basics"
    file_names = ("title.basics.tsv",)
    companions = ("name.basics.tsv", *(f"title.{part}.tsv" for part in ("crew", "episode", "principals", "ratings")))
    example = "tconst,titleType,primaryTitle,startYear,genres"
    required: ClassVar[Synonyms] = {"movie_id": ("tconst",), "type": ("titletype",), "title": TITLE}
    optional: ClassVar[Synonyms] = {
        "original_title": ("originaltitle",),
        "year": YEAR,
        "runtime": DETAIL_COLUMNS["runtime"],
        "genres": GENRES,
    }
    known_columns = ("isadult", "endyear")

    def __init__(self, types: Collection[str] = ()) -> None:
        """The rows of other types are skipped."""
        self._types = set(map(title_type, types)) or {MOVIE_TYPE}
        if not self._types.issubset(TYPES):
            raise InvalidValue("--types", f"takes {', '.join(TYPES)}, separated by commas.")

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        for rows in super().read(file):
            is_wanted = by_distinct_value(rows["type"].combine_chunks(), self._are_wanted)
            ids = pc.ascii_lower(rows["movie_id"])
            is_skipped = pc.and_not(rows["fault"].is_null(), is_wanted)
            yield with_columns(rows, movie_id=ids, imdb_id=ids, is_skipped=is_skipped)

    def _are_wanted(self, types: pa.Array) -> pa.Array:
        return pa.array((title_type(cell) in self._types for cell in types.to_pylist()), pa.bool_())
