"""The cells of one chunk of rows, read as what their columns should hold. A cell that cannot be becomes null."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.options import DateOrder
from reelrank.data_prep.parse.cells import NO_TEXT, are_digits, by_distinct_value, numbers, trimmed
from reelrank.data_prep.parse.dates import parse_times
from reelrank.data_prep.parse.rows import cells_of
from reelrank.data_prep.validate.checks import clean_ids
from reelrank.features.reviews.rules import MAX_ID

_NULLS = pa.array(["null", "NULL", r"\N"])
_NOTHING = pa.array(["", *_NULLS.to_pylist()])
_TRUE, _FALSE = ("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0")


class Cells:
    def __init__(self, rows: pa.Table, date_order: Callable[[], DateOrder]) -> None:
        self._rows = rows
        self._date_order = date_order

    def whole(self, field: str, lowest: int = 0, highest: int = MAX_ID, *, default: str | None = None) -> pa.Array:
        cells = self._column(field, default)
        if are_digits(cells, len(str(MAX_ID))):
            found = cells.cast(pa.int64()).to_numpy()
        else:
            # A separator before three digits could group thousands, and 1,000 must not be read as 1.
            is_unclear = pc.match_substring_regex(cells, r"[.,]\d{3}\s*$")
            found = numbers(pc.if_else(is_unclear, NO_TEXT, trimmed(cells))).to_numpy(zero_copy_only=False)
            found = np.where((found == np.floor(found)) & (np.abs(found) <= MAX_ID), found, -1).astype(np.int64)
        is_bad = (found < lowest) | (found > highest)
        return pa.array(found, mask=is_bad if is_bad.any() else None)

    def truth(self, field: str, *, default: str | None = None) -> pa.Array:
        def read(cells: pa.Array) -> pa.Array:
            return pc.less(pc.index_in(pc.utf8_lower(trimmed(cells)), pa.array(_TRUE + _FALSE)), len(_TRUE))

        return by_distinct_value(self._column(field, default), read)

    def time_ms(self, field: str) -> pa.Array:
        return parse_times(self._column(field), self._date_order, numbers_are_days=True)

    def product_id(self) -> pa.Array:
        return clean_ids(self._column("product_id", ""))

    def text(self, field: str) -> pa.Array:
        """A bare `null` is empty. In quotes it is the word."""
        cells = self._column(field)
        if pc.any(is_null := pc.is_in(cells, _NULLS)).as_py():
            is_word = pc.match_substring(self._rows["raw"], '"null"', ignore_case=True).combine_chunks()
            cells = pc.if_else(pc.and_not(is_null, is_word), "", cells)
        return storable(trimmed(cells))

    def text_or_null(self, field: str) -> pa.Array:
        cells = trimmed(self._column(field))
        return storable(pc.if_else(pc.is_in(cells, _NOTHING), NO_TEXT, cells))

    def _column(self, field: str, default: str | None = None) -> pa.Array:
        cells = cells_of(self._rows, field)
        return cells if default is None else pc.if_else(pc.is_in(trimmed(cells), _NOTHING), default, cells)


def storable(texts: pa.Array) -> pa.Array:
    """PostgreSQL's text cannot hold NUL, so both databases get the symbol for it."""
    content = texts.buffers()[2]
    if content is None or np.frombuffer(content, np.uint8).all():
        return texts
    return pc.replace_substring(texts, "\0", "\N{SYMBOL FOR NULL}")
