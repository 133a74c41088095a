"""Finding a table's header, its separator, and which column holds what."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

from reelrank.data_prep.options import name_key
from reelrank.data_prep.parse.rows import Records
from reelrank.data_prep.text import TextFile
from reelrank.domain.errors import ReelrankError

MAX_TITLE_LINES = 30
MAX_COLUMNS = 1000

SEPARATORS = ",;\t|"

TIME_FIELDS = {"timestamp", "date", "fallback_date", "time"}  # choosing one of them chooses against the others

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
    partition: Mapping[str, str] = field(default_factory=dict)  # the last of the names, which its folders give

    @property
    def keys(self) -> set[str]:
        return set(map(name_key, self.names))

    def without(self, *fields: str) -> "Layout":
        return replace(self, columns={name: index for name, index in self.columns.items() if name not in fields})

    def within_file(self) -> "Layout":
        """Without the columns that its folders give."""
        width = len(self.names) - len(self.partition)
        columns = {name: index for name, index in self.columns.items() if index < width}
        shortest_row = min(self.shortest_row, width)
        return replace(self, names=self.names[:width], columns=columns, shortest_row=shortest_row, partition={})

    def spare(self, file: TextFile) -> dict[int, str]:
        """The named columns that hold no field, and that the user has not left out."""
        taken = {*self.columns.values(), *file.choices.ignored_among(self.names)}
        return {index: name for index, name in enumerate(self.names) if name and index not in taken}

    def first_rows(self, file: TextFile) -> list[list[str]]:
        lines = filter(None, file.head[self.header_line :])
        rows = file.sample[1] if isinstance(file, Records) else [split_line(line, self.separator) for line in lines]
        width = len(self.names) - len(self.partition)
        return [[*row[:width], *[""] * (width - len(row)), *self.partition.values()] for row in rows]

    def first_cells(self, file: TextFile, index: int) -> list[str]:
        """Those of a column's first cells that are not empty."""
        return [row[index] for row in self.first_rows(file) if row[index]]


def find_layout(file: TextFile, required: Synonyms, optional: Synonyms) -> Layout | None:
    """From the first line that names every required field."""
    unchosen = [synonyms for name, synonyms in required.items() if name not in file.choices.headers]
    in_folders = set(map(name_key, file.source.partition))
    for line, separator, own, keys in _possible_headers(file):
        if any(keys.isdisjoint(synonyms) and in_folders.isdisjoint(synonyms) for synonyms in unchosen):
            continue
        partition = {name: value for name, value in file.source.partition.items() if name_key(name) not in keys}
        if columns := _find_columns(file, names := [*own, *partition], len(own), required, optional):
            shortest_row = max((columns[name] + 1 for name in required if columns[name] < len(own)), default=1)
            return Layout(separator, names, line, columns, shortest_row, partition=partition)
    return None


def _find_columns(
    file: TextFile, names: list[str], width: int, required: Synonyms, optional: Synonyms
) -> dict[str, int] | None:
    """Where each field is among `names`, if every required one is.

    The user's choices go before any synonym, and the `width` columns of the file before those of its folders.
    """
    wanted = {**required, **optional}
    columns = {name: index for name, index in file.choices.chosen_among(names).items() if name in wanted}
    settled = {*columns, *(TIME_FIELDS - required.keys() if TIME_FIELDS & columns.keys() else ())}
    taken = {*columns.values(), *file.choices.ignored_among(names)}
    free: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        if index not in taken:
            free.setdefault(name_key(name), []).append(index)
    repeated = []
    for name in (name for name in wanted if name not in settled):
        if found := [key for key in wanted[name] if key in free]:
            columns[name], *others = free.pop(min(found, key=lambda key: free[key][0] >= width))
            repeated += others
        elif name in required:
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
    if file not in _headers and isinstance(file, Records):
        _headers[file] = [(0, ",", file.sample[0], set(map(name_key, file.sample[0])))]
    elif file not in _headers:
        _headers[file] = [
            (number, separator, names, set(map(name_key, names)))
            for number, line in enumerate(file.head[: MAX_TITLE_LINES + 1], start=1)
            for separator in SEPARATORS
            if 1 < len(names := split_line(line, separator)) <= MAX_COLUMNS
        ]
    return _headers[file]
