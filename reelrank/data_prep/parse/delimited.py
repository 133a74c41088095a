"""Cutting the lines of a delimited file into cells.

Arrow's and Python's CSV readers let a stray quote run on over the rows after it, and Arrow's loses line numbers.
Here a line is a row unless it provably is not, so a fault costs only the line that has it.
"""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from reelrank.data_prep.parse.cells import NO_TEXT, are_digits, trimmed, unquoted
from reelrank.data_prep.parse.headers import Layout
from reelrank.data_prep.parse.rows import Records, sound_rows, with_columns
from reelrank.data_prep.text import MAX_LINE_LENGTH, TextFile

MAX_ROW_LINES = 100
TOO_FEW_CELLS = "the row has too few cells"

_BAD_QUOTES = "the row has a quote that is never closed"
_CELL_END = "\ufdd0"  # a noncharacter, put in place of each separator outside quotes
_ESCAPES = {"\ufdd1": "\\", "\ufdd2": '"'}  # two more, for what follows a backslash while the cells are cut


def read_table(file: TextFile, layout: Layout) -> Iterator[pa.Table]:
    """Batches as `Format.read` promises them, from any container."""
    own = layout.within_file()
    values = dict(enumerate(layout.partition.values(), len(own.names)))
    for rows in file.rows(own.columns) if isinstance(file, Records) else _read_lines(file, own):
        yield with_columns(rows, **{field: values[index] for field, index in layout.columns.items() if index in values})


def filled_lines(file: TextFile) -> Iterator[pa.Table]:
    """Blocks of the lines that are not blank, trimmed."""
    for lines in file.blocks():
        raw = trimmed(lines["raw"].combine_chunks())
        if len(filled := pa.table({"position": lines["position"], "raw": raw}).filter(pc.not_equal(raw, ""))):
            yield filled


def _read_lines(file: TextFile, layout: Layout) -> Iterator[pa.Table]:
    """Titles, blank rows, repeated headers and code fences are left out."""
    syntax = _Syntax(layout)
    for lines in filter(len, _whole_rows(file, layout, syntax)):
        rows = _with_cells(lines, layout, syntax)
        # A column of nothing but digits rules out blank rows and headers, at a tenth of the cost of looking.
        if not any(are_digits(rows[field], MAX_LINE_LENGTH) for field in layout.columns):
            rows = rows.filter(pc.invert(pc.match_substring_regex(rows["raw"], syntax.filler)))
        if len(rows):
            yield rows


def cut_rows(rows: pa.Table, layout: Layout) -> pa.Table:
    """Adds `fault` and the cells to whole rows, given as `position` and `raw`."""
    return _with_cells(rows, layout, _Syntax(layout))


class _Syntax:
    """Regular expressions, for Arrow, of the rows of one table."""

    def __init__(self, layout: Layout) -> None:
        self.separator = separator = rf"\x{ord(layout.separator):02x}"
        padding = " *" if layout.separator == "\t" else r"[ \t]*"
        self.quoted = quoted = rf'{padding}"(?:[^"]|"")*"{padding}'
        # Quotes within a cell are plain text, as in: "Great Performances" Cats
        plain = rf'{padding}(?:[^" \t{separator}][^{separator}]*|"[^"{separator}]+" *[^" {separator}][^{separator}]*)?'
        self.cell = cell = f"(?:{quoted}|{plain})"
        self.closed_row = f"^{cell}(?:{separator}{cell})*$"
        # For Python, one row at a time. Atomic cells keep it from backtracking without end.
        self.is_closed = re.compile(f"(?>{cell}{separator})*+{cell}").fullmatch
        self.is_full = re.compile(f"(?>{cell}{separator}){{{len(layout.names) - 1}}}{cell}").fullmatch
        strict = rf'(?:{quoted}|[^"{separator}]*)'
        self.strict_row = f"^{strict}(?:{separator}{strict})*$"
        bare = rf'(?:"(?:[^"]|"")*"|[^"\n{separator}]*)'
        self.plain_row = f"^{bare}(?:{separator}{bare}){{{len(layout.names) - 1}}}$"
        self.has_escapes = False  # known once a row shows it
        gap = rf'[\s\pZ\x{{feff}}"{separator}]*'
        words = [re.escape(word) for name in layout.names for word in name.split()]
        self.filler = f"(?i)^{gap}(?:{gap.join(words)}{gap}|```\\w*)?$"


def _whole_rows(file: TextFile, layout: Layout, syntax: _Syntax) -> Iterator[pa.Table]:
    waiting = None  # a row left open at the end of one block may close in the next
    for lines in file.blocks():
        lines = lines.slice(max(0, layout.header_line + 1 - lines["position"][0].as_py()))
        if layout.has_quoting:
            lines = pa.table({"position": lines["position"], "raw": _masked(lines["raw"].combine_chunks(), syntax)})
        rows, waiting = _join_lines(pa.concat_tables([waiting, lines]) if waiting else lines, layout, syntax, False)
        yield rows
    if waiting:
        yield _join_lines(waiting, layout, syntax, True)[0]


def _masked(raw: pa.Array, syntax: _Syntax) -> pa.Array:
    """Spark and MySQL put a backslash before a quote, where others double it. The rows tell which a file does."""
    if not (syntax.has_escapes or (_holds(raw, b"\\") and _holds(raw, b'\\"'))):
        return raw
    masked = raw
    for mask, character in _ESCAPES.items():
        masked = pc.replace_substring(masked, f"\\{character}", mask)
    if not syntax.has_escapes:
        is_whole, was_whole = (pc.match_substring_regex(lines, syntax.strict_row) for lines in (masked, raw))
        opens_a_quotation = pc.match_substring_regex(masked, r"(?:^|\s)\x{fdd2}\pL")  # in a cell of several lines
        syntax.has_escapes = pc.any(pc.and_not(pc.or_(is_whole, opens_a_quotation), was_whole)).as_py()
    return masked if syntax.has_escapes else raw


def _unmasked(texts: pa.Array, prefix: str) -> pa.Array:
    for mask, character in _ESCAPES.items():
        texts = pc.replace_substring(texts, mask, prefix + character)
    return texts


def _join_lines(lines: pa.Table, layout: Layout, syntax: _Syntax, is_last: bool) -> tuple[pa.Table, pa.Table | None]:
    """Rejoin rows that have a line break in a quoted cell. Returns the rows, and the lines that need the next block."""
    raw = lines["raw"].combine_chunks()
    if not (layout.has_quoting and _holds(raw, b'"')):
        return lines, None
    if pc.all(is_closed := pc.match_substring_regex(raw, syntax.closed_row)).as_py():
        return lines, None
    odd_lines = np.flatnonzero(pc.count_substring(raw, '"').to_numpy() % 2)
    opening = np.flatnonzero(~is_closed.to_numpy(zero_copy_only=False))
    closing = np.append(odd_lines, len(raw))[np.searchsorted(odd_lines, opening, side="right")]
    keep, is_joined = np.ones(len(raw), bool), np.zeros(len(raw), bool)
    end, joined = len(raw), []
    for first, last in zip(opening.tolist(), closing.tolist(), strict=True):
        if not keep[first] or last - first >= MAX_ROW_LINES:
            continue
        if last == len(raw):
            if is_last:
                continue
            end = first
            break
        start, *rest = raw[first : last + 1].to_pylist()
        if start.count(layout.separator) >= len(layout.names) - 1 and _are_rows(rest, syntax):
            continue  # between two stray quotes
        if syntax.is_closed(row := "\n".join([start, *rest])):
            joined.append(row)
            is_joined[first], keep[first + 1 : last + 1] = True, False
    raw = pc.replace_with_mask(raw, is_joined, pa.array(joined, pa.string()))
    rows = pa.table({"position": lines["position"], "raw": raw})
    return rows[:end].filter(keep[:end]), lines[end:]


def _are_rows(lines: list[str], syntax: _Syntax) -> bool:
    """A line of prose may have as many commas as a row, but hardly most of them. A cell's end proves nothing."""
    are_full = [bool(syntax.is_full(line)) for line in lines if line.strip()]
    return any(are_full[:-1] if lines[-1].endswith('"') else are_full) and 2 * sum(are_full) > len(are_full)


def _with_cells(rows: pa.Table, layout: Layout, syntax: _Syntax) -> pa.Table:
    """Where there are quotes, Arrow's reader is many times as fast, so it gets the rows that it cannot misread."""
    if syntax.has_escapes or not (layout.has_quoting and _holds(rows["raw"].combine_chunks(), b'"')):
        return _cut_any(rows, layout, syntax)
    is_plain = pc.match_substring_regex(rows["raw"], syntax.plain_row)
    if pc.all(is_plain).as_py():
        return _cut_plain(rows, layout)
    others = _cut_any(rows.filter(pc.invert(is_plain)), layout, syntax)
    if len(others) == len(rows):
        return others
    return pa.concat_tables([_cut_plain(rows.filter(is_plain), layout), others]).sort_by("position")


def _cut_plain(rows: pa.Table, layout: Layout) -> pa.Table:
    raw = rows["raw"].combine_chunks()
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(raw)], raw), "\n")[0].as_buffer()
    wanted = dict.fromkeys(map(str, layout.columns.values()), pa.string())
    cells = csv.read_csv(
        text,
        csv.ReadOptions(
            column_names=list(map(str, range(len(layout.names)))), use_threads=False, block_size=len(text) + 1
        ),
        csv.ParseOptions(delimiter=layout.separator, newlines_in_values=True),
        csv.ConvertOptions(column_types=wanted, include_columns=list(wanted), check_utf8=False),
    )
    return sound_rows(rows["position"], raw, {field: cells[str(index)] for field, index in layout.columns.items()})


def _cut_any(rows: pa.Table, layout: Layout, syntax: _Syntax) -> pa.Table:
    raw = rows["raw"].combine_chunks()
    faults = pa.nulls(len(raw), pa.string())
    if has_quotes := layout.has_quoting and _holds(raw, b'"'):
        is_closed = pc.match_substring_regex(raw, syntax.closed_row)
        faults = pc.if_else(is_closed, NO_TEXT, _BAD_QUOTES)
        cells = _split_quoted(pc.if_else(is_closed, raw, ""), layout, syntax)
    else:
        cells = pc.split_pattern(raw, layout.separator)
    offsets = cells.offsets.to_numpy()
    starts, counts = offsets[:-1], np.diff(offsets)
    shortest = counts.min()
    if shortest < layout.shortest_row or counts.max() > len(layout.names):
        faults = pc.coalesce(faults, _count_faults(cells, counts, layout))
    rows = rows.append_column("fault", faults)
    for field, index in layout.columns.items():
        if layout.is_open_ended and index == len(layout.names) - 1:
            column = pc.utf8_rtrim(pc.binary_join(pc.list_slice(cells, index), layout.separator), layout.separator)
        elif index < shortest:
            column = cells.values.take(starts + index)
        else:
            column = cells.values.take(pa.array(starts + index, mask=counts <= index)).fill_null("")
        if syntax.has_escapes:  # outside quotes, a backslash is text
            is_quoted = pc.match_substring_regex(column, f"^{syntax.quoted}$")
            column = pc.if_else(is_quoted, column, _unmasked(column, "\\"))
        if has_quotes:
            column = unquoted(column, f"^{syntax.quoted}$")
            if field == "user_id":  # export and erasure must find a row that could not be cut, too
                column = pc.coalesce(_cell_of_broken(pc.if_else(is_closed, NO_TEXT, raw), index, syntax), column)
        rows = rows.append_column(field, _unmasked(column, "") if syntax.has_escapes else column)
    return with_columns(rows, raw=_unmasked(raw, "\\")) if syntax.has_escapes else rows


def _cell_of_broken(raw: pa.Array, index: int, syntax: _Syntax) -> pa.Array:
    """A quote that closes no cell counts for nothing."""
    cell = f"(?:{syntax.quoted}|[^{syntax.separator}]*)"
    found = pc.extract_regex(raw, f"^(?:{cell}{syntax.separator}){{{index}}}(?P<cell>{cell})")
    return pc.utf8_trim(pc.struct_field(found, "cell"), ' \t"')


def _split_quoted(raw: pa.Array, layout: Layout, syntax: _Syntax) -> pa.ListArray:
    marked = pc.replace_substring_regex(
        pc.binary_join_element_wise(pc.replace_substring(raw, _CELL_END, "\ufffd"), "", layout.separator),
        f"({syntax.cell}){syntax.separator}",
        rf"\1{_CELL_END}",
    )
    return pc.split_pattern(pc.utf8_slice_codeunits(marked, 0, -1), _CELL_END)


def _count_faults(cells: pa.ListArray, counts: np.ndarray, layout: Layout) -> pa.Array:
    width = len(layout.names)
    is_long = (counts > width) & (not layout.is_open_ended)
    if layout.names[-1]:  # else every row ends in a separator already, and one more has shifted its cells
        surplus = pc.binary_join(pc.list_slice(cells.filter(is_long), width), "")
        is_long[is_long] = pc.match_substring_regex(surplus, r'[^\s"]').to_numpy(zero_copy_only=False)
    return pc.if_else(
        is_long,
        "the row has more cells than the header: a value with the separator in it needs quotes",
        pc.if_else(counts < layout.shortest_row, TOO_FEW_CELLS, NO_TEXT),
    )


def _holds(raw: pa.Array, text: bytes) -> bool:
    """Looks at the bytes beneath, which is ten times as fast as at each row. A false alarm only costs time."""
    return len(raw) > 0 and text in raw.buffers()[2].to_pybytes()
