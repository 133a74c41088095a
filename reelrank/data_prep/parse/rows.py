"""Batches of rows as `Format.read` promises them: making one, and changing its columns."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.parse.cells import NO_TEXT


def sound_rows(positions: pa.Array, raw: pa.Array, cells: Mapping[str, pa.Array]) -> pa.Table:
    return pa.table({"position": positions, "raw": raw, "fault": pa.nulls(len(raw), pa.string()), **cells})


def cells_of(rows: pa.Table, field: str) -> pa.Array:
    """They are empty if it has no such column."""
    return rows[field].combine_chunks() if field in rows.column_names else pa.repeat("", len(rows))


def with_columns(rows: pa.Table, /, **columns: pa.Array | str | bool) -> pa.Table:
    """Adds or replaces them. One value stands for every row's."""
    for name, given in columns.items():
        values = pa.repeat(given, len(rows)) if isinstance(given, str | bool) else given
        place = rows.schema.get_field_index(name)
        rows = rows.append_column(name, values) if place < 0 else rows.set_column(place, name, values)
    return rows


def with_fault(rows: pa.Table, is_faulty: pa.Array, fault: str) -> pa.Table:
    """A row that has a fault already keeps that one."""
    return with_columns(rows, fault=pc.coalesce(rows["fault"], pc.if_else(is_faulty, fault, NO_TEXT)))
