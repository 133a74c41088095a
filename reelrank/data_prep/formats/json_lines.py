"""Ratings as JSON Lines: an object a line, with keys like the columns of a ratings table."""

import re
from collections.abc import Iterator
from contextlib import suppress
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.formats.base import Format
from reelrank.data_prep.formats.lines import filled_lines
from reelrank.data_prep.formats.ratings import rating_columns, with_one_time
from reelrank.data_prep.options import name_key
from reelrank.data_prep.parse.cells import NO_TEXT, by_distinct_value
from reelrank.data_prep.parse.column_mapping import ColumnUse
from reelrank.data_prep.text import TextFile
from reelrank.domain.owners import named_user

_NOT_JSON = (msgspec.DecodeError, RecursionError)


class JsonLines(Format):
    name = "json-lines"
    subject = "ratings"
    has_any_scale = True
    file_names = ("ratings.jsonl", "ratings.ndjson")
    example = '{"userId": 1, "movieId": 2, "rating": 4.5}'

    def recognises(self, file: TextFile) -> bool:
        return self.column_use(file) is not None

    def column_use(self, file: TextFile) -> ColumnUse | None:
        records = _first_records(file)
        spellings: dict[str, str] = {}
        for key in (key for record in records for key in record):
            if key.isprintable() and not {'"', "\\"} & set(key):  # msgspec takes no others as names
                spellings.setdefault(name_key(key), key)
        if not (columns := rating_columns(file, names := list(spellings.values()))):
            return None
        rows = [[bytes(record.get(name, b"")).decode().strip('"') for name in names] for record in records]
        return ColumnUse(names, columns, [["" if cell == "null" else cell for cell in row] for row in rows])

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        if not (use := self.column_use(file)):
            return
        keys = {field: use.names[index] for field, index in use.fields.items()}
        # Raw keeps a value's own spelling, so one key may hold numbers on some lines and text on others.
        fields = [(field, msgspec.Raw, msgspec.Raw(b"null")) for field in keys]
        record = msgspec.defstruct("Record", fields, rename=keys, gc=False)
        for rows in filled_lines(file):
            records, is_bad = _decoded(rows["raw"].cast(pa.binary()).to_numpy(), record)
            rows = rows.append_column("fault", pc.if_else(is_bad, "the line must be one JSON object", NO_TEXT))
            for field in keys:
                values = pa.array(map(bytes, map(attrgetter(field), records)), pa.string())
                cells = by_distinct_value(values, _as_text)
                if field == "user_id" and is_bad.any():  # export and erasure must find a broken line, too
                    broken = rows["raw"].filter(is_bad).to_pylist()
                    named = (named_user(raw, re.escape(keys[field])) or "" for raw in broken)
                    cells = pc.replace_with_mask(cells, is_bad, pa.array(named, pa.string()))
                rows = rows.append_column(field, cells)
            yield with_one_time(rows)


def _first_records(file: TextFile) -> list[dict[str, msgspec.Raw]]:
    records = []
    for line in file.filled_head:
        with suppress(*_NOT_JSON):
            records.append(msgspec.json.decode(line, type=dict[str, msgspec.Raw]))
    return records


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


def _as_text(values: pa.Array) -> pa.Array:
    """Strings and numbers. Anything else is as good as missing."""
    is_string = pc.starts_with(values, '"')
    texts = pc.if_else(pc.match_substring_regex(values, r"^[-\d]"), values, "")
    texts = pc.if_else(is_string, pc.utf8_slice_codeunits(values, 1, -1), texts)
    is_escaped = pc.and_(is_string, pc.match_substring(values, "\\"))
    unescaped = pa.array(map(_unescaped, values.filter(is_escaped).to_pylist()), pa.string())
    return pc.replace_with_mask(texts, is_escaped, unescaped)


def _unescaped(string: str) -> str:
    try:
        return msgspec.json.decode(string, type=str)
    except msgspec.DecodeError:  # half of a surrogate pair
        return ""
