"""A table whose container names the columns and keeps the cells apart, so that there are no lines to cut."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import ClassVar

import pyarrow as pa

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
