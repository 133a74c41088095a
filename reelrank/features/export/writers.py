"""From batches of rows to an export's files."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from reelrank.data_prep.parse.cells import formulas_escaped
from reelrank.domain.errors import ReelrankError

RowCounts = dict[Path, int]


def write_table(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> RowCounts:
    """As Parquet or CSV, by its suffix."""
    rows, open_writer = 0, parquet.ParquetWriter
    if path.suffix == ".csv":
        schema = _as_cells(pa.RecordBatch.from_pylist([], schema)).schema
        batches, open_writer = map(_as_cells, batches), csv.CSVWriter
    with path.open("wb") as file, open_writer(file, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
            rows += len(batch)
    return {path: rows}


def write_parts(stem: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch], max_bytes: int) -> RowCounts:
    """STEM-00001.csv and so on, each with the header and whole rows, in `max_bytes` at most."""
    header = _lines(pa.record_batch([[name] for name in schema.names], names=schema.names))
    counts = RowCounts()
    for number, pieces in groupby(_pieces(batches, max_bytes - len(header)), itemgetter(0)):
        path = stem.with_name(f"{stem.name}-{number:05d}.csv")
        counts[path] = 0
        with path.open("wb") as file:
            file.write(header)
            for _, lines, rows in pieces:
                file.write(lines)
                counts[path] += rows
    return counts


def _pieces(batches: Iterable[pa.RecordBatch], capacity: int) -> Iterator[tuple[int, pa.Buffer, int]]:
    """The number of a part, lines for it, and how many rows they are. Rows that do not fit are halved."""
    number, room = 1, capacity
    for batch in batches:
        waiting = [_as_cells(batch)] if len(batch) else []
        while waiting:
            rows = waiting.pop()
            lines = _lines(rows)
            if len(lines) > room and len(rows) > 1:
                waiting += rows[len(rows) // 2 :], rows[: len(rows) // 2]
                continue
            if len(lines) > capacity:
                raise ReelrankError(f"A row of {len(lines):,} bytes does not fit in a part. Raise export_part_bytes.")
            if len(lines) > room:
                number, room = number + 1, capacity
            room -= len(lines)
            yield number, lines, len(rows)


def _lines(cells: pa.RecordBatch) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    csv.write_csv(cells, sink, csv.WriteOptions(include_header=False))
    return sink.getvalue()


def _as_cells(batch: pa.RecordBatch) -> pa.RecordBatch:
    return pa.record_batch([_cells(column) for column in batch.columns], names=batch.schema.names)


def _cells(column: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(column.type):
        utc = column.cast(pa.timestamp("ms")).cast(pa.string())  # many times quicker than with a zone
        return pc.binary_join_element_wise(pc.replace_substring(utc, " ", "T"), "Z", "")
    if pa.types.is_list(column.type):
        column = pc.binary_join(column, "|")
    return formulas_escaped(column) if pa.types.is_string(column.type) else column
