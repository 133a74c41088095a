"""The answer to a SQL query, whichever engine ran it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from reelrank.domain.errors import ReelrankError

# Runs a statement and returns all its rows, or raises ReelrankError.
Fetch = Callable[[str], Sequence[Sequence[Any]]]


class Result(NamedTuple):
    columns: list[str]
    rows: Iterator[Sequence[object]]  # fetched as they are read


class NoTables(ReelrankError):
    def __init__(self) -> None:
        super().__init__("The metastore has no tables of this site yet. Run `reelrank batch` with the same settings.")
