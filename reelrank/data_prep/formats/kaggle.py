"""Kaggle's The Movies Dataset: movies_metadata.csv by IMDb id, and credits.csv and keywords.csv by TMDB id."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

import pyarrow as pa

from reelrank.data_prep.formats.base import DETAIL_COLUMNS, IMDB_ID, MOVIE_ID, TITLE, TMDB_ID, TableFormat
from reelrank.data_prep.options import name_key
from reelrank.data_prep.parse.delimited import TOO_FEW_CELLS, cut_rows, read_table
from reelrank.data_prep.parse.headers import Layout, Synonyms, split_line
from reelrank.data_prep.text import TextFile

_NUMBER = re.compile(r"\d+(?:[.,]0+)?")


class KaggleMetadata(TableFormat):
    """Its `id` is TMDB's, not the catalogue's, so its rows have no `movie_id`."""

    name = "kaggle-metadata"
    subject = "movies"
    file_names = ("movies_metadata.csv",)
    example = "id,imdb_id,original_title,overview,runtime"
    required: ClassVar[Synonyms] = {
        "imdb_id": IMDB_ID,
        "original_title": ("originaltitle",),
        "overview": ("overview",),
        "runtime": ("runtime",),
    }
    optional: ClassVar[Synonyms] = {
        "tmdb_id": ("id", *TMDB_ID),
        **{name: DETAIL_COLUMNS[name] for name in ("release_date", "poster_url")},
    }
    known_columns = ("title",)

    def layout(self, file: TextFile) -> Layout | None:
        layout = super().layout(file)
        return layout and replace(layout, shortest_row=len(layout.names))

    def recognises(self, file: TextFile) -> bool:
        layout = self.layout(file)
        return layout is not None and goes_by_tmdb_id(file, layout)

    def can_read(self, file: TextFile) -> bool:
        return self.layout(file) is not None

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        if not (layout := self.layout(file)):
            return
        waiting = None  # the first half of a row may end one batch, and the second begin the next
        for rows in read_table(file, layout):
            rows = _rejoined(pa.concat_tables([waiting, rows]) if waiting else rows, layout)
            end = len(rows) - (rows["fault"][-1].as_py() == TOO_FEW_CELLS)
            waiting = rows[end:]
            if end:
                yield rows[:end]
        if waiting:
            yield waiting


class KaggleCredits(TableFormat):
    name = "kaggle-credits"
    subject = "movies"
    file_names: ClassVar[tuple[str, ...]] = ("credits.csv",)
    example = "cast,crew,id"
    required: ClassVar[Synonyms] = {"cast": ("cast",), "directors": ("crew",), "tmdb_id": ("id", "tmdbid")}

    def layout(self, file: TextFile) -> Layout | None:
        """With any other column, its `id` may well be the catalogue's own, unless the cells are Kaggle's lists."""
        layout = super().layout(file)
        if layout is None or len(list(filter(None, layout.names))) == len(self.required):
            return layout
        has_objects = any("[{" in cell for row in layout.first_rows(file) for cell in row)
        return layout if has_objects and layout.keys.isdisjoint((*MOVIE_ID, *TITLE)) else None


class KaggleKeywords(KaggleCredits):
    name = "kaggle-keywords"
    file_names = ("keywords.csv",)
    example = "id,keywords"
    required: ClassVar[Synonyms] = {"tmdb_id": ("id", "tmdbid"), "tags": ("keywords",)}


def goes_by_tmdb_id(file: TextFile, layout: Layout) -> bool:
    """Whether it is Kaggle's metadata, or some of its columns.

    A site's own catalogue may have the same columns. So an `id` is its own, unless the file shows that it is Kaggle's.
    """
    if layout.keys.intersection(MOVIE_ID) or "movie_id" in file.choices.chosen_among(layout.names):
        return False
    is_alike = all(layout.keys.intersection(synonyms) for synonyms in KaggleMetadata.required.values())
    if "id" not in layout.keys:
        return is_alike
    is_named = is_alike and "moviesmetadata" in name_key(file.source.file_name)
    ids = layout.first_cells(file, list(map(name_key, layout.names)).index("id"))
    are_tmdbs = layout.keys.isdisjoint(TMDB_ID) and (not ids or any(map(_NUMBER.fullmatch, ids)))
    return are_tmdbs and (is_named or "belongstocollection" in layout.keys)


def _rejoined(rows: pa.Table, layout: Layout) -> pa.Table:
    """A few overviews have a line break and no quotes. Two short lines that add up to a row are one."""
    if rows["fault"].index(TOO_FEW_CELLS).as_py() < 0:
        return rows
    whole: list[dict[str, Any]] = []
    for row in rows.select(["position", "raw", "fault"]).to_pylist():
        if whole and whole[-1]["fault"] == row["fault"] == TOO_FEW_CELLS:
            first, second = (len(split_line(half["raw"], layout.separator)) for half in (whole[-1], row))
            if first == layout.columns["overview"] + 1 and first + second - 1 == len(layout.names):
                whole[-1] |= {"raw": f"{whole[-1]['raw']}\n{row['raw']}", "fault": None}
                continue
        whole.append(row)
    return cut_rows(pa.Table.from_pylist(whole, rows.select(["position", "raw"]).schema), layout)
