"""Finding a table's header, its separator, and which column holds what."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from reelrank.data_prep.text import TextFile
from reelrank.domain.errors import ReelrankError

MAX_TITLE_LINES = 30
MAX_COLUMNS = 1000

SEPARATORS = ",;\t|"

# For each field, the names that its column goes by, likeliest first, as `name_key` gives them.
Synonyms = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]  # of every column, wanted or not
    header_line: int  # rows begin after it
    columns: dict[str, int]  # by field
    shortest_row: int  # a row may leave off the cells after so many


def name_key(name: str) -> str:
    """`User ID`, `user_id` and `userId (number)` are one name."""
    return re.sub(r"\([^()]*\)|\[[^\[\]]*\]|[\W_]", "", name.casefold())


def find_layout(file: TextFile, required: Synonyms, optional: Synonyms) -> Layout | None:
    """From the first line that names every required field."""
    for line, separator, names in _possible_headers(file.head):
        if columns := find_columns(file, names, required, optional):
            return Layout(separator, names, line, columns, max(columns[field] for field in required) + 1)
    return None


def find_columns(file: TextFile, names: list[str], required: Synonyms, optional: Synonyms) -> dict[str, int] | None:
    """Where each field is among `names`, if every required one is."""
    keys = [name_key(name) for name in names]
    chosen: dict[str, str] = {}
    for field, synonyms in {**required, **optional}.items():
        if key := next((key for key in synonyms if key in keys and key not in chosen.values()), None):
            chosen[field] = key
        elif field in required:
            return None
    if repeated := next((key for key in chosen.values() if keys.count(key) > 1), None):
        raise ReelrankError(
            f"{file.name} has two columns named like {names[keys.index(repeated)]!r}. Rename or remove one."
        )
    return {field: keys.index(key) for field, key in chosen.items()}


def split_line(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _possible_headers(head: list[str]) -> Iterator[tuple[int, str, list[str]]]:
    for number, line in enumerate(head[: MAX_TITLE_LINES + 1], start=1):
        for separator in SEPARATORS:
            if 1 < len(names := split_line(line, separator)) <= MAX_COLUMNS:
                yield number, separator, names
