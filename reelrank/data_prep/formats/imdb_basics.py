"""IMDb's title.basics.tsv as a catalogue of its films. A movie's id is its IMDb id."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.formats.base import DETAIL_COLUMNS, GENRES, TITLE, YEAR, TableFormat
from reelrank.data_prep.parse.cells import by_distinct_value, folded, unquoted
from reelrank.data_prep.parse.headers import Layout, Synonyms
from reelrank.data_prep.text import TextFile

_FILM = r"^\W*(?:tv.?)?movie\W*$"
# A spreadsheet quotes a cell with a comma or a quote in it. Any other quotes are the title's own.
_QUOTED_AGAIN = r'^"(?:[^"]|"")*(?:,|"")(?:[^"]|"")*"$'


class ImdbBasics(TableFormat):
    name = "imdb-basics"
    subject = "movies"
    file_names = ("title.basics.tsv",)
    companions = (
        "name.basics.tsv",
        *(f"title.{part}.tsv" for part in ("akas", "crew", "episode", "principals", "ratings")),
    )
    example = "tconst,titleType,primaryTitle,startYear,genres"
    required: ClassVar[Synonyms] = {"movie_id": ("tconst",), "title_type": ("titletype",), "title": TITLE}
    optional: ClassVar[Synonyms] = {
        "original_title": ("originaltitle",),
        "year": YEAR,
        "runtime": DETAIL_COLUMNS["runtime"],
        "genres": GENRES,
    }
    known_columns = ("isadult", "endyear")

    def layout(self, file: TextFile) -> Layout | None:
        if (layout := super().layout(file)) is None:
            return None
        is_as_published = layout.separator == "\t" and '"' not in file.head[layout.header_line - 1]
        return replace(layout, has_quoting=not is_as_published)

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        layout = self.layout(file)
        for rows in super().read(file):
            kinds = rows["title_type"].combine_chunks()
            is_film = by_distinct_value(kinds, lambda distinct: pc.match_substring_regex(folded(distinct), _FILM))
            if layout and not layout.has_quoting:
                for field in layout.columns.keys() & {"title", "original_title", "genres"}:
                    rows = rows.drop_columns(field).append_column(field, unquoted(rows[field], _QUOTED_AGAIN))
            ids = pc.ascii_lower(rows["movie_id"])
            rows = rows.drop_columns("movie_id").append_column("movie_id", ids).append_column("imdb_id", ids)
            yield rows.append_column("is_skipped", pc.and_not(rows["fault"].is_null(), is_film))
