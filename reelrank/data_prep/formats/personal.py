"""The ratings that IMDb and Letterboxd export for one person."""

from collections.abc import Iterator
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.cells import trimmed
from reelrank.data_prep.check_ratings import WATCH_WORD
from reelrank.data_prep.formats.base import TableFormat
from reelrank.data_prep.headers import Layout, Synonyms
from reelrank.data_prep.text import TextFile
from reelrank.domain.scale import Scale


class ImdbExport(TableFormat):
    name = "imdb-export"
    subject = "ratings"
    file_names = ()
    example = "Const,Your Rating,Date Rated,Title,Year"
    scale = Scale(1, 10, 1)
    is_personal = True
    required: ClassVar[Synonyms] = {"imdb_id": ("const",), "rating": ("yourrating", "yourated")}
    optional: ClassVar[Synonyms] = {
        "date": ("daterated", "created"),
        "title": ("title",),
        "original_title": ("originaltitle",),
        "year": ("year",),
    }


class Letterboxd(TableFormat):
    name = "letterboxd"
    subject = "ratings"
    file_names = ()
    example = "Date,Name,Year,Letterboxd URI,Rating"
    is_personal = True
    required: ClassVar[Synonyms] = {
        "title": ("name", "title"),
        "year": ("year",),
        "uri": ("letterboxduri",),
        "rating": ("rating",),
    }
    optional: ClassVar[Synonyms] = {"date": ("date",), "rewatch": ("rewatch",)}

    def layout(self, file: TextFile) -> Layout | None:
        layout = super().layout(file)
        # The diary and the reviews repeat old ratings, so they are read only if named, not with the rest of the zip.
        return None if layout and "rewatch" in layout.columns and file.source.inner_path else layout

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        for rows in super().read(file):
            if "rewatch" in rows.column_names:  # a diary entry need not have a rating
                ratings = pc.if_else(pc.equal(trimmed(rows["rating"]), ""), WATCH_WORD, rows["rating"])
                yield rows.drop_columns("rating").append_column("rating", ratings)
            else:
                yield rows
