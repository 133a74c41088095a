"""Cleaning and parsing whole columns of text, and making text safe for a spreadsheet."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

NO_TEXT = pa.nulls(1, pa.string())[0]  # `pa.scalar` would import pandas

_WHITESPACE = "".join(filter(str.isspace, map(chr, range(0x3001))))  # what str.strip takes off
# As databases, pandas, R and JavaScript write no value. In another letter case, some of them are people's names.
_NULLS = ["", "NULL", "null", "\\N", "(null)", "[NULL]", "None", "NaN", "nan", "NaT", "<NA>", "NA", "N/A", "undefined"]
_NOT_RATED = [*map(str.lower, _NULLS), "-", "unrated", "not rated"]
_NUMBER = r"^[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d{1,2})?$"


def trimmed(cells: pa.Array) -> pa.Array:
    return pc.utf8_trim(cells, _WHITESPACE)


def folded(cells: pa.Array) -> pa.Array:
    """Trimmed and in lower case, with plain digits and spaces for their look-alikes."""
    return pc.utf8_lower(trimmed(pc.utf8_normalize(cells, "NFKC")))


def cleaned(cells: pa.ChunkedArray) -> pa.Array:
    return formulas_unescaped(trimmed(cells.combine_chunks()))


def are_digits(cells: pa.Array, longest: int) -> bool:
    """Whether every cell is bare digits, as in most large files. Such a column needs no cleaning."""
    return bool(pc.all(pc.ascii_is_decimal(cells)).as_py() and pc.max(pc.binary_length(cells)).as_py() <= longest)


def numbers(cells: pa.Array) -> pa.Array:
    """Null where a cell is no number. A comma is a decimal point."""
    valid = pc.if_else(pc.match_substring_regex(cells, _NUMBER), cells, NO_TEXT)
    return pc.replace_substring(valid, ",", ".").cast(pa.float64())


def is_null(cells: pa.Array) -> pa.Array:
    return pc.is_in(trimmed(cells), pa.array(_NULLS))


def is_unrated(ratings: pa.Array) -> pa.Array:
    return pc.is_in(folded(ratings), pa.array(_NOT_RATED))


def by_distinct_value(cells: pa.Array, convert: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """`convert(cells)`, for a column that repeats itself."""
    encoded = pc.dictionary_encode(cells)
    return convert(encoded.dictionary).take(encoded.indices)


def unquoted(cells: pa.Array, quoted: str) -> pa.Array:
    """Those that match `quoted` lose their padding and their quotes, as in CSV."""
    inner = pc.utf8_slice_codeunits(pc.ascii_trim(cells, " \t"), 1, -1)
    return pc.if_else(pc.match_substring_regex(cells, quoted), pc.replace_substring(inner, '""', '"'), cells)


def formulas_escaped(cells: pa.Array) -> pa.Array:
    """An apostrophe goes before text that a spreadsheet would run."""
    return pc.replace_substring_regex(cells, r"^('*[=+@-])", r"'\1")


def formulas_unescaped(cells: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(cells, r"^'('*[=+@-])", r"\1")
