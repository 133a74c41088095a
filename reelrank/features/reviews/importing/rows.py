"""Cutting a large, mostly well-formed CSV file into cells.

`read_table` forgives anything, at a cost that shows over gigabytes of quoted text. So a line that is provably one
whole row goes through Arrow's reader, and only the others through `read_table`.
"""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from reelrank.data_prep.parse.delimited import read_table
from reelrank.data_prep.parse.headers import Layout
from reelrank.data_prep.text import TextFile


class _SomeLines(TextFile):
    def __init__(self, file: TextFile, blocks: Iterable[pa.Table]) -> None:
        super().__init__(file.source, "utf-8")
        self._blocks = blocks

    def blocks(self) -> Iterator[pa.Table]:
        return filter(len, self._blocks)


def read_rows(file: TextFile, layout: Layout, after_line: int = 0) -> Iterator[pa.Table]:
    """As `read_table` gives them. Rows that begin at or before `after_line` may be left out."""
    plain_row = _plain_row(layout)
    first_line = max(layout.header_line + 1, after_line)
    blocks = (block.slice(max(0, first_line - block["position"][0].as_py())) for block in file.blocks())
    waiting = None  # the lines after a block's last plain one, whose row may go on in the next
    for block in filter(len, blocks):
        lines = pa.concat_tables([waiting, block]).combine_chunks() if waiting else block
        is_plain = pc.match_substring_regex(lines["raw"], plain_row).to_numpy()
        if not is_plain.any():
            yield from read_table(_SomeLines(file, chain([lines], blocks)), layout)
            return
        end = np.flatnonzero(is_plain)[-1] + 1
        waiting = lines[end:]
        yield _cut(file, layout, lines[:end], is_plain[:end])
    if waiting:
        yield from read_table(_SomeLines(file, [waiting]), layout)


def _plain_row(layout: Layout) -> str:
    """With the right number of cells, quoted strictly, and a number for an id."""
    separator = rf"\x{ord(layout.separator):02x}"
    cells = [f'(?:"(?:[^"]|"")*"|[^"{separator}]*)'] * len(layout.names)
    cells[layout.columns["id"]] = r'(?:\d+|"\d+")'
    return f"^{separator.join(cells)}$"


def _cut(file: TextFile, layout: Layout, lines: pa.Table, is_plain: np.ndarray) -> pa.Table:
    if is_plain.all():
        return _cut_plain(lines, layout)
    # The plain line after an odd one goes along, to show that two stray quotes have whole rows between them.
    is_easy = is_plain & np.append(True, is_plain[:-1])
    parts = list(read_table(_SomeLines(file, [lines.filter(~is_easy)]), layout))
    if is_easy.any():
        parts.append(_cut_plain(lines.filter(is_easy), layout))
    return pa.concat_tables(parts).sort_by("position")


def _cut_plain(lines: pa.Table, layout: Layout) -> pa.Table:
    raw = lines["raw"].combine_chunks()
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(raw)], raw), "\n")[0].as_buffer()
    names = [str(index) for index in range(len(layout.names))]
    wanted = [names[index] for index in layout.columns.values()]
    cells = csv.read_csv(
        text,
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
        csv.ParseOptions(delimiter=layout.separator),
        csv.ConvertOptions(column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted, check_utf8=False),
    )
    columns = {"position": lines["position"], "raw": raw, "fault": pa.nulls(len(raw), pa.string())}
    return pa.table(columns | dict(zip(layout.columns, cells.columns, strict=True)))
