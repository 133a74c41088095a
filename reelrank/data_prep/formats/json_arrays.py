"""A JSON array of objects, bare or under a key, as a CSV file with a column for each key."""

import csv
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from reelrank.data_prep.formats.json_lines import JsonLines
from reelrank.data_prep.parse.headers import MAX_COLUMNS
from reelrank.data_prep.text import TextFile
from reelrank.domain.errors import ReelrankError

MAX_LENGTH = 256_000_000
MAX_DEPTH = 3  # objects within objects give columns such as movie.ids.imdb

_BARE = re.compile(r"\[\s*(?:[{\[]|\]\s*$|null)")
_FENCE = re.compile(r"^```\w*$", re.MULTILINE)
_UNDER_A_KEY = re.compile(r'"\s*:\s*\[\s*\{')


def is_json_array(file: TextFile) -> bool:
    start = "".join(line for line in file.filled_head if not _FENCE.match(line))
    if not (start.startswith("{") and _UNDER_A_KEY.search(start)):
        return bool(_BARE.match(start))
    first, *others = file.filled_head
    is_json_lines = first.endswith("}") and (bool(others) or JsonLines().recognises(file))
    return not is_json_lines


def write_arrays(file: TextFile, folder: Path) -> dict[str, Path]:
    """By the key that each is under."""
    document = _parsed(file)
    arrays = {"": document} if isinstance(document, list) else dict(_arrays_in(document))
    if not any(arrays.values()):
        raise ReelrankError(f"{file.name} is empty: it has no array with objects in it. Export it again.")
    paths = {key: folder / f"{number}.csv" for number, key in enumerate(arrays)}
    for key, path in paths.items():
        _write(file, arrays[key], path)
    return paths


def _parsed(file: TextFile) -> Any:
    """Numbers keep their spelling, so that a long id loses no digit."""
    if (text := file.text(MAX_LENGTH)) is None:
        raise ReelrankError(
            f"{file.name} is a JSON array of over {MAX_LENGTH:,} characters. Save it as JSON Lines, CSV or Parquet."
        )
    try:
        return json.loads(
            _FENCE.sub("", text), parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
        )
    except json.JSONDecodeError as error:
        problem = f"{error.msg.removesuffix(' at')} at line {error.lineno:,}, column {error.colno:,}"
    except RecursionError:
        problem = "it is nested too deeply"
    raise ReelrankError(f"{file.name} is not valid JSON: {problem}. Mend it, or export it again.")


def _arrays_in(record: dict[str, Any]) -> Iterator[tuple[str, list[Any]]]:
    for key, value in _flattened(record).items():
        if isinstance(value, list) and any(isinstance(entry, dict) for entry in value):
            yield key.encode(errors="backslashreplace").decode(), value


def _write(file: TextFile, entries: list[Any], path: Path) -> None:
    keys = dict.fromkeys(key for entry in entries if isinstance(entry, dict) for key in _flattened(entry))
    if len(keys) > MAX_COLUMNS:
        raise ReelrankError(f"The objects of {file.name} have over {MAX_COLUMNS:,} keys. Give each row the same keys.")
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as target:
        writer = csv.writer(target)
        writer.writerows([keys] if keys else [])
        for entry in entries:
            if isinstance(entry, dict):
                cells = list(map(_flattened(entry).get, keys))
            else:  # a row of cells, or else a stray value, which makes a row that is rejected
                cells = entry if isinstance(entry, list) and not keys else [entry]
            writer.writerow(map(_text, cells))


def _flattened(record: dict[str, Any], depth: int = 1) -> dict[str, Any]:
    if depth == MAX_DEPTH or dict not in map(type, record.values()):
        return record
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": part for inner, part in _flattened(value, depth + 1).items()}
        else:
            flat[key] = value
    return flat


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)
