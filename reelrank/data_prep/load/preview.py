"""How a file's columns and its first rows were understood, for a dry run to show."""

import json
from typing import Any, NamedTuple

from reelrank.data_prep.detect.data_files import DataFile
from reelrank.data_prep.validate.matching import Matcher
from reelrank.data_prep.validate.row_reader import RowReader
from reelrank.domain.events import TYPES
from reelrank.domain.times import format_timestamp

_NOT_SHOWN = {"position", "full_title", "removed", "is_minute", "steps", "time_ms"}


class Preview(NamedTuple):
    file: str
    format: str
    columns: dict[str, str | None]  # the field that each is read as
    rows: list[dict[str, Any]]  # none of a file that was loaded before


def preview(file: DataFile, reader: RowReader | None, catalogue: Matcher | None) -> Preview:
    """Call once the reader has run to its end."""
    use = file.format.column_use(file.text)
    rows = [_understood(row, reader, catalogue) for row in reader.first_rows] if reader else []
    return Preview(file.text.name, file.format.name, use.by_header() if use else {}, rows)


def _understood(row: dict[str, Any], reader: RowReader, catalogue: Matcher | None) -> dict[str, Any]:
    shown = {"line": row["position"]} | {name: value for name, value in row.items() if name not in _NOT_SHOWN}
    if catalogue:
        shown["title"] = catalogue.title_of(row["movie_id"])
    if reader.subject == "ratings":
        event_type = TYPES[shown.pop("type")]
        shown["rating"] = event_type.value if row["steps"] is None else reader.scale.ratings[row["steps"]]
    if row.get("time_ms") is not None:
        shown["time"] = format_timestamp(row["time_ms"])
    shown |= {name: dict(row[name]) for name in ("other", "titles") if row.get(name)}
    if row.get("attributes"):
        shown["attributes"] = json.loads(row["attributes"])
    return {name: value for name, value in shown.items() if value not in (None, [])}
