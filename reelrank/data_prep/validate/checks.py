"""What the validators of ratings and of the catalogue share."""

from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.parse.cells import NO_TEXT, are_digits, by_distinct_value, formulas_unescaped, is_null, trimmed
from reelrank.domain.errors import Reason
from reelrank.domain.ids import MAX_ID_LENGTH

MAX_RAW_LENGTH = 2000
ID_RULE = f"must be 1 to {MAX_ID_LENGTH} characters, with no control character, and not NULL or an error such as #N/A"
BAD_ID = {
    "user_id": (Reason.BAD_USER_ID, f"the user id {ID_RULE}"),
    "movie_id": (Reason.BAD_MOVIE_ID, f"the movie id {ID_RULE}"),
}

_FORBIDDEN_IN_ID = r"[\x00-\x1f\x7f]|^#(?:N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!)$"


class Checked(NamedTuple):
    accepted: pa.Table
    rejected: pa.Table  # in the quarantine's columns
    duplicates: int = 0


class Check(NamedTuple):
    fails: pa.Array  # a null passes
    reason: Reason
    detail: str


def is_news(latest: dict[str, int], key: str, row: dict[str, Any]) -> bool:
    """Whether it says anything else than the last row on that user or movie, which `latest` remembers."""
    before, latest[key] = latest.get(key), hash(repr(row | {"position": None}))
    return latest[key] != before


def clean_ids(cells: pa.Array) -> pa.Array:
    """Null where a cell is no id. A spreadsheet's `1.0` is `1`."""
    return cells if are_digits(cells, MAX_ID_LENGTH) else by_distinct_value(cells, _clean_ids)


def check_ids(rows: pa.Table, *fields: str) -> tuple[dict[str, pa.Array], list[Check]]:
    ids = {field: clean_ids(rows[field].combine_chunks()) for field in fields}
    return ids, [Check(ids[field].is_null(), *BAD_ID[field]) for field in fields]


def sift(subject: str | pa.Array, rows: pa.Table, values: pa.Table, checks: list[Check]) -> Checked:
    """The `values` of the rows that pass. The others are rejected for the first check that they fail."""
    values = values.append_column("position", rows["position"])
    checks = [Check(rows["fault"].combine_chunks().is_valid(), Reason.MALFORMED, ""), *checks]
    failed = np.full(len(rows), -1, np.int8)
    for number, check in reversed(list(enumerate(checks))):
        failed[pc.indices_nonzero(check.fails).to_numpy()] = number
    bad = np.flatnonzero(failed >= 0)
    rows = rows.take(bad) if len(bad) else rows.slice(0, 0)
    rejected = {
        "subject": pa.repeat(subject, len(bad)) if isinstance(subject, str) else subject.take(bad),
        "reason": pa.array([check.reason.value for check in checks]).take(failed[bad]),
        "detail": pc.coalesce(rows["fault"], pa.array([check.detail for check in checks]).take(failed[bad])),
        "raw": pc.utf8_slice_codeunits(rows["raw"], 0, MAX_RAW_LENGTH),
        "cells": _as_json(rows.drop_columns(["position", "raw", "fault"])),
        "position": rows["position"],
    }
    return Checked(values.filter(failed < 0) if len(bad) else values, pa.table(rejected))


def _as_json(cells: pa.Table) -> pa.Array:
    """For `quarantine export`, which lays out a row of any format in the same columns."""
    texts = {
        field.name: pc.utf8_slice_codeunits(cells[field.name], 0, MAX_RAW_LENGTH)
        for field in cells.schema
        if pa.types.is_string(field.type)
    }
    lines = msgspec.json.Encoder().encode_lines(pa.table(texts).to_pylist() if texts else [{}] * len(cells))
    return pa.array(lines.splitlines(), pa.string())


def _clean_ids(cells: pa.Array) -> pa.Array:
    cells = pc.replace_substring_regex(formulas_unescaped(trimmed(cells)), r"^(\d+)[.,]0{1,2}$", r"\1")
    is_long = pc.greater(pc.utf8_length(cells), MAX_ID_LENGTH)
    return pc.if_else(
        pc.or_(pc.or_(is_long, is_null(cells)), pc.match_substring_regex(cells, _FORBIDDEN_IN_ID)), NO_TEXT, cells
    )
