"""Ratings with no header: `user,movie,rating`, and perhaps a time. MovieLens 100K's u.data is one."""

import logging
import re
from collections import Counter
from collections.abc import Iterator

import pyarrow as pa

from reelrank.data_prep.formats.base import MOVIE_ID, USER_ID
from reelrank.data_prep.formats.lines import mostly_match
from reelrank.data_prep.formats.times import DatedTable
from reelrank.data_prep.options import name_key
from reelrank.data_prep.parse.headers import SEPARATORS, Layout, split_line
from reelrank.data_prep.text import TextFile

logger = logging.getLogger(__name__)

_FIELDS = ["user_id", "movie_id", "rating", "timestamp"]
_ID = r"[^\s,;|]+"
_RATING = r"(?:100|\d\d?)(?:[.,]\d+)?|delete"
# A small number is no time: it may be the second half of 4,5, or a sign that the columns are in another order.
_TIME = r"\d{9,13}(?:\.\d+)?|.*\d.*[-/. ].*[-/. ]\d\d.*"
_ROW = rf"{_ID}\n{_ID}\n(?:{_RATING})(?:\n(?:{_TIME}))?"  # its cells joined by line breaks


class Headerless(DatedTable):
    name = "headerless"
    subject = "ratings"
    has_any_scale = True
    file_names = ("u.data",)
    example = "501,1,4"

    def _named_layout(self, file: TextFile) -> Layout | None:
        partition = file.source.partition
        if any(name_key(name) in USER_ID + MOVIE_ID for name in partition):  # so the file has other columns
            return None
        for separator in SEPARATORS:
            rows = _first_rows(file, separator)
            if mostly_match(_ROW, rows):
                widths = Counter(row.count("\n") + 1 for row in rows if re.fullmatch(_ROW, row))
                fields = _FIELDS[: widths.most_common(1)[0][0]]
                columns = {field: fields.index(field) for field in fields}
                return Layout(separator, [*fields, *partition], 0, columns, len(fields), partition=partition)
        return None

    def recognises(self, file: TextFile) -> bool:
        """Not if the first line may be a header or a title, for then the columns may be anything."""
        layout = self.layout(file)
        return layout is not None and bool(re.fullmatch(_ROW, _first_rows(file, layout.separator)[0]))

    def can_read(self, file: TextFile) -> bool:
        return self.layout(file) is not None

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        logger.info("%s has no header: taking its columns as user, movie, rating and any time", file.name)
        return super().read(file)


def _first_rows(file: TextFile, separator: str) -> list[str]:
    rows = ("\n".join(split_line(line, separator)).rstrip("\n") for line in file.head if len(line) < 1000)
    return list(filter(None, rows))
