"""Batches of rows as `Format.read` promises them: the tables that hold them ready cut, and changing their columns."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.parse.cells import NO_TEXT
from reelrank.data_prep.text import TextFile

ID_FIELDS = ("user_id", "movie_id")  # a list or a truth value is no id


class Records(TextFile, ABC):
    """Its cells are text, as in the CSV file of the same table. A nested field is a column such as `movie.ids.imdb`."""

    container: ClassVar[str]  # what --format takes

    @cached_property
    def head(self) -> list[str]:
        """None, so that no format that goes by the shape of lines takes it."""
        return []

    @cached_property
    def sample(self) -> tuple[list[str], list[list[str]]]:
        """The names of its columns, and its first rows."""
        names, columns = self._first_columns()
        rows = zip(*(cells.to_pylist() for cells in columns), strict=True)
        return names, [[cell.strip() for cell in row] for row in rows]

    @abstractmethod
    def rows(self, columns: Mapping[str, int]) -> Iterator[pa.Table]:
        """Batches as `Format.read` promises them. `columns` has the place of each field among the names."""

    @abstractmethod
    def _first_columns(self) -> tuple[list[str], list[pa.Array]]: ...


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
