"""Finding a table's header, its separator, and which column holds what."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from reelrank.data_prep.options import name_key
from reelrank.data_prep.text import TextFile
from reelrank.domain.errors import ReelrankError

MAX_TITLE_LINES = 30
MAX_COLUMNS = 1000

SEPARATORS = ",;\t|"

_TIMES = {"timestamp", "date", "time"}  # choosing one of them chooses against the others

# For each field, the names that its column goes by, likeliest first, as `name_key` gives them.
Synonyms = Mapping[str, Sequence[str]]

_Header = tuple[int, str, list[str], set[str]]  # its line, separator, names and their keys
_headers: WeakKeyDictionary[TextFile, list[_Header]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]  # of every column, wanted or not
    header_line: int  # rows begin after it
    columns: dict[str, int]  # by field
    shortest_row: int  # a row may leave off the cells after so many
    has_quoting: bool = True  # if not, a quote is a character like any other
    is_open_ended: bool = False  # if so, the last cell may hold the separator without quotes

    @property
    def keys(self) -> set[str]:
        return set(map(name_key, self.names))

    def without(self, *fields: str) -> "Layout":
        return replace(self, columns={field: index for field, index in self.columns.items() if field not in fields})

    def first_rows(self, file: TextFile) -> list[list[str]]:
        return [split_line(line, self.separator) for line in file.head[self.header_line :] if line]

    def first_cells(self, file: TextFile, index: int) -> list[str]:
        """Those of a column's first cells that are not empty."""
        return [row[index] for row in self.first_rows(file) if any(row[index : index + 1])]


def find_layout(file: TextFile, required: Synonyms, optional: Synonyms) -> Layout | None:
    """From the first line that names every required field."""
    unchosen = [synonyms for field, synonyms in required.items() if field not in file.choices.headers]
    for line, separator, names, keys in _possible_headers(file):
        if not any(map(keys.isdisjoint, unchosen)) and (columns := find_columns(file, names, required, optional)):
            return Layout(separator, names, line, columns, max(columns[field] for field in required) + 1)
    return None


def find_columns(file: TextFile, names: list[str], required: Synonyms, optional: Synonyms) -> dict[str, int] | None:
    """Where each field is among `names`, if every required one is. The user's choices go before any synonym."""
    wanted = {**required, **optional}
    columns = {field: index for field, index in file.choices.chosen_among(names).items() if field in wanted}
    settled = {*columns, *(_TIMES - required.keys() if _TIMES & columns.keys() else ())}
    taken = {*columns.values(), *file.choices.ignored_among(names)}
    free: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        if index not in taken:
            free.setdefault(name_key(name), []).append(index)
    repeated = []
    for field in (field for field in wanted if field not in settled):
        if key := next((key for key in wanted[field] if key in free), None):
            columns[field], *others = free.pop(key)
            repeated += others
        elif field in required:
            return None
    if repeated:
        raise ReelrankError(
            f"{file.name} has two columns named like {names[repeated[0]]!r}. "
            "Rename or remove one, or choose with --column FIELD=HEADER."
        )
    return columns


def split_line(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _possible_headers(file: TextFile) -> list[_Header]:
    """Worked out once, as every format asks."""
    if file not in _headers:
        _headers[file] = [
            (number, separator, names, set(map(name_key, names)))
            for number, line in enumerate(file.head[: MAX_TITLE_LINES + 1], start=1)
            for separator in SEPARATORS
            if 1 < len(names := split_line(line, separator)) <= MAX_COLUMNS
        ]
    return _headers[file]
