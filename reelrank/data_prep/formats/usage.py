"""Usage data: ratings of videos, books and music, each with its item's kind and show."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.formats.base import RATING, TITLE, USER_ID, TableFormat
from reelrank.data_prep.parse.cells import trimmed
from reelrank.data_prep.parse.headers import SEPARATORS, Layout, Synonyms, split_line
from reelrank.data_prep.parse.rows import with_fault
from reelrank.data_prep.text import TextFile
from reelrank.domain.scale import Scale

_NAMES = ["user", "item", "time", "rating", "kind", "show"]
_TIME_RATING_KIND = re.compile(r"(?:\d{9,13}(?:\.\d+)?|.*\d[-/.: ].*\d.*)\n\d{1,3}(?:[.,]\d+)?\n[^\W\d].*")
_LONGEST_ROW = 1000


class Usage(TableFormat):
    """Its header, if it has one, says `item`. One that says `movie` is of a plain table, on any scale."""

    name = "usage"
    subject = "ratings"
    file_names = ("usage.csv",)
    example = ",".join(_NAMES)
    scale = Scale(0, 10, 1)
    required: ClassVar[Synonyms] = {
        "user_id": USER_ID,
        "movie_id": ("itemid", "item"),
        "timestamp": ("time", "timestamp", "datetime", "date"),
        "rating": RATING,
        "kind": ("kind",),
        "show": ("show", "showid"),
    }
    optional: ClassVar[Synonyms] = {"title": TITLE}

    def layout(self, file: TextFile) -> Layout | None:
        if layout := super().layout(file):
            return replace(layout, shortest_row=_shortest(layout.columns))
        return self._headerless(file.head)

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        for rows in super().read(file):
            yield with_fault(rows, pc.equal(trimmed(rows["kind"]), ""), "the kind is missing")

    def _headerless(self, head: list[str]) -> Layout | None:
        columns = {field: index for index, field in enumerate(self.required)}
        for separator in SEPARATORS:
            rows = [split_line(line[:_LONGEST_ROW], separator) for line in head]
            filled = [number for number, cells in enumerate(rows) if any(cells[1:])]  # neither blank nor a title
            fitting = [number for number in filled if _is_usage(rows[number])]
            # A first row with no digit is some other table's header.
            if fitting and 2 * len(fitting) >= len(filled) and re.search(r"\d", head[filled[0]]):
                return Layout(separator, _NAMES, filled[0], columns, _shortest(columns))
        return None


def _is_usage(cells: list[str]) -> bool:
    return len(cells) >= len(_NAMES) and not any(cells[6:]) and bool(_TIME_RATING_KIND.fullmatch("\n".join(cells[2:5])))


def _shortest(columns: dict[str, int]) -> int:
    """A row may leave off its show."""
    return max(index for field, index in columns.items() if field != "show") + 1
