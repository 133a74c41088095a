"""What the formats with no header and no quoting share: they are known by the shape of their lines."""

import re
from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.formats.base import Format
from reelrank.data_prep.parse.cells import NO_TEXT
from reelrank.data_prep.parse.delimited import filled_lines
from reelrank.data_prep.text import TextFile


class LineFormat(Format):
    shape: ClassVar[str]  # a regular expression for a usual line
    separator: ClassVar[str]
    fields: ClassVar[tuple[str, ...]]

    def recognises(self, file: TextFile) -> bool:
        return mostly_match(self.shape, file.filled_head)

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        return (split_lines(lines, self.separator, self.fields) for lines in filled_lines(file))


def mostly_match(pattern: str, lines: Sequence[str]) -> bool:
    """By majority, so that a bad row costs only itself."""
    return 2 * sum(1 for _ in filter(re.compile(pattern).fullmatch, lines)) >= len(lines) > 0


def split_lines(lines: pa.Table, separator: str, fields: Sequence[str], *, open_ended: bool = False) -> pa.Table:
    """Adds `fault` and the fields. If `open_ended`, the last may hold the separator."""
    limit = len(fields) - 1 if open_ended else None
    cells = pc.split_pattern(lines["raw"].combine_chunks(), separator, max_splits=limit)
    offsets = cells.offsets.to_numpy()
    starts, counts = offsets[:-1], np.diff(offsets)
    fault = f"the row must have {len(fields)} cells, separated by {separator!r}"
    lines = lines.append_column("fault", pc.if_else(counts == len(fields), NO_TEXT, fault))
    for index, field in enumerate(fields):
        column = cells.values.take(pa.array(starts + index, mask=counts <= index))
        lines = lines.append_column(field, column.fill_null(""))
    return lines
