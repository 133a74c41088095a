"""JSON Lines as a table: an object a line, and a column for each key."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.parse.cells import NO_TEXT, by_distinct_value
from reelrank.data_prep.parse.delimited import filled_lines
from reelrank.data_prep.parse.rows import ID_FIELDS, Records
from reelrank.data_prep.text import HEAD_LINES, TextFile
from reelrank.domain.erasure import named_user

MAX_DEPTH = 4  # of objects within objects
MAX_KEYS = 250  # an object may be a map, with ids for keys
SAMPLED_LENGTH = 2_000_000  # the keys in so many characters name the columns

KeyPath = tuple[str, ...]  # ("movie", "id") is the column movie.id

_NOT_JSON = (msgspec.DecodeError, RecursionError, UnicodeError)
_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])
_UNFIT_IN_KEY = re.compile(r'["\\\x00-\x1f]')  # msgspec takes no such name
# MongoDB wraps a value in its type, as in {"$date": {"$numberLong": "1709632800120"}}.
_TYPED = r'^\{\s*"\$\w+"\s*:\s*(?:\{\s*"\$\w+"\s*:\s*)?("[^"]*"|[-+.\w]+)[\s}]*$'
_IS_TYPED = re.compile(_TYPED.encode()).match


def is_json_lines(file: TextFile) -> bool:
    """By majority, so that a bad line costs only itself."""
    return 2 * sum(line.startswith("{") for line in file.filled_head) >= len(file.filled_head) > 0


class JsonLines(Records):
    container = "json-lines"

    def rows(self, columns: Mapping[str, int]) -> Iterator[pa.Table]:
        paths = {field: self._paths[index] for field, index in columns.items()}
        return (_cut_objects(lines, paths) for lines in filled_lines(self))

    def _first_columns(self) -> tuple[list[str], list[pa.Array]]:
        lines = [line.encode() for line in self.first_lines(SAMPLED_LENGTH)[:HEAD_LINES] if line.strip()]
        values, _ = _values(np.array(lines, object), self._paths)
        cells = _as_text(pa.chunked_array([values[path] for path in self._paths], pa.string()).combine_chunks())
        columns = [cells.slice(number * len(lines), len(lines)) for number in range(len(self._paths))]
        return [".".join(path) for path in self._paths], columns

    @cached_property
    def _paths(self) -> list[KeyPath]:
        is_array = bool(self.source.encoding)  # which is of a bounded size, and is searched whole
        whole = (line for lines in filled_lines(self) for line in lines["raw"].to_pylist())
        has_value: dict[KeyPath, bool] = {}
        for line in whole if is_array else self.first_lines(SAMPLED_LENGTH):
            _note_keys(line, (), has_value)
        parents = {path[:depth] for path in has_value for depth in range(len(path))}
        return [path for path in has_value if has_value[path] or path not in parents][:MAX_KEYS]


def _cut_objects(lines: pa.Table, paths: Mapping[str, KeyPath]) -> pa.Table:
    """Adds `fault` and a column of text for each field to JSON objects, given as `position` and `raw`."""
    values, is_bad = _values(lines["raw"].cast(pa.binary()).to_numpy(), paths.values())
    rows = lines.append_column("fault", pc.if_else(is_bad, "the row must be one JSON object", NO_TEXT))
    for field, path in paths.items():
        cells = by_distinct_value(values[path], _as_id if field in ID_FIELDS else _as_text)
        if field == "user_id" and is_bad.any():  # export and erasure must find a broken line, too
            named = (named_user(raw, re.escape(path[-1])) or "" for raw in lines["raw"].filter(is_bad).to_pylist())
            cells = pc.replace_with_mask(cells, is_bad, pa.array(named, pa.string()))
        rows = rows.append_column(field, cells)
    return rows


def _note_keys(text: str | bytes, parent: KeyPath, has_value: dict[KeyPath, bool]) -> None:
    with suppress(*_NOT_JSON):
        for key, raw in _OBJECT.decode(text).items():
            path, value = (*parent, key), bytes(raw)
            if value[:1] == b"{" and len(path) < MAX_DEPTH and not _IS_TYPED(value) and not _UNFIT_IN_KEY.search(key):
                _note_keys(value, path, has_value)
            elif not has_value.get(path) and not _UNFIT_IN_KEY.search(key):
                has_value[path] = value != b"null"


def _values(objects: np.ndarray, paths: Iterable[KeyPath]) -> tuple[dict[KeyPath, pa.Array], np.ndarray]:
    """The JSON at each path, and which of `objects` are none."""
    within = defaultdict(list)
    for key, *rest in paths:
        within[key].append(tuple(rest))
    # Raw keeps a value's own spelling, so one key may hold numbers on some lines and text on others.
    keys = {f"key_{number}": key for number, key in enumerate(within)}
    fields = [(name, msgspec.Raw, msgspec.Raw(b"null")) for name in keys]
    records, is_bad = _decoded(objects, msgspec.defstruct("Record", fields, rename=keys, gc=False))
    found: dict[KeyPath, pa.Array] = {}
    for name, key in keys.items():
        found[key,] = values = pa.array(map(bytes, map(attrgetter(name), records)), pa.string())
        if deeper := list(filter(None, within[key])):
            inner = pc.if_else(pc.starts_with(values, "{"), values, "{}").cast(pa.binary())
            nested, _ = _values(inner.to_numpy(zero_copy_only=False), deeper)
            found |= {(key, *path): column for path, column in nested.items()}
    return found, is_bad


def _decoded(lines: np.ndarray, record: type[msgspec.Struct]) -> tuple[list[Any], np.ndarray]:
    """Arrow's JSON reader gives up at a bad line. This runs in C too, and comes back to Python only for those."""
    records: list[Any] = []
    is_bad = np.zeros(len(lines), bool)
    remaining = map(msgspec.json.Decoder(record).decode, lines)
    while len(records) < len(lines):
        try:
            records.extend(remaining)
        except _NOT_JSON:
            is_bad[len(records)] = True
            records.append(record())
    return records, is_bad


def _as_id(values: pa.Array) -> pa.Array:
    return _as_text(pc.if_else(pc.match_substring_regex(values, rf'^[-\d"]|{_TYPED}'), values, "null"))


def _as_text(values: pa.Array) -> pa.Array:
    """A null is empty, and a list stays JSON."""
    if pc.any(pc.starts_with(values, "{")).as_py():
        values = pc.replace_substring_regex(values, _TYPED, r"\1")
    is_string = pc.starts_with(values, '"')
    texts = pc.if_else(pc.equal(values, "null"), "", values)
    texts = pc.if_else(is_string, pc.utf8_slice_codeunits(values, 1, -1), texts)
    is_escaped = pc.and_(is_string, pc.match_substring(values, "\\"))
    unescaped = pa.array(map(_unescaped, values.filter(is_escaped).to_pylist()), pa.string())
    return pc.replace_with_mask(texts, is_escaped, unescaped)


def _unescaped(string: str) -> str:
    try:
        return msgspec.json.decode(string, type=str)
    except msgspec.DecodeError:  # half of a surrogate pair
        return ""
