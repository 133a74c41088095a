"""A JSON array of objects, bare or under a key, as JSON Lines."""

import csv
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from reelrank.data_prep.containers.json_lines import MAX_DEPTH
from reelrank.data_prep.text import TextFile
from reelrank.domain.errors import ReelrankError

MAX_LENGTH = 256_000_000

_BARE = re.compile(r"\[\s*(?:[{\[]|\]\s*$|null)")
_FENCE = re.compile(r"^```\w*$", re.MULTILINE)
_BETWEEN_OBJECTS = re.compile(r"(?<=\n\})(?=\s*\{)")
_UNDER_A_KEY = re.compile(r'"\s*:\s*\[\s*\{')


def is_json_array(file: TextFile) -> bool:
    start = "".join(line for line in file.filled_head if not _FENCE.match(line))
    if _is_indented_series(file):
        return True
    if not (start.startswith("{") and _UNDER_A_KEY.search(start)):
        return bool(_BARE.match(start))
    first, *others = file.filled_head
    return not (first.endswith("}") and others)


def _is_indented_series(file: TextFile) -> bool:
    """Of objects, as jq and `mongoexport --pretty` write them. Commas and brackets make it an array."""
    return file.filled_head[:1] == ["{"] and bool(_BETWEEN_OBJECTS.search("\n".join(file.head)))


def write_arrays(file: TextFile, folder: Path) -> dict[str, Path]:
    """By the key that each is under."""
    document = _parsed(file)
    arrays = {"": document} if isinstance(document, list) else dict(_arrays_in(document))
    if not any(arrays.values()):
        raise ReelrankError(f"{file.name} is empty: it has no array with objects in it. Export it again.")
    paths = {key: folder / f"{number}" for number, key in enumerate(arrays)}
    for key, path in paths.items():
        _write(arrays[key], path)
    return paths


def _parsed(file: TextFile) -> Any:
    """Numbers keep their spelling, so that a long id loses no digit."""
    if (text := file.text(MAX_LENGTH)) is None:
        raise ReelrankError(
            f"{file.name} is a JSON array of over {MAX_LENGTH:,} characters. Save it as JSON Lines, CSV or Parquet."
        )
    if _is_indented_series(file):
        text = f"[{_BETWEEN_OBJECTS.sub(',', text)}]"
    try:
        return json.loads(
            _FENCE.sub("", text), parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
        )
    except json.JSONDecodeError as error:
        problem = f"{error.msg.removesuffix(' at')} at line {error.lineno:,}, column {error.colno:,}"
    except RecursionError:
        problem = "it is nested too deeply"
    raise ReelrankError(f"{file.name} is not valid JSON: {problem}. Mend it, or export it again.")


def _arrays_in(record: dict[str, Any], parent: str = "", depth: int = 1) -> Iterator[tuple[str, list[Any]]]:
    for key, value in record.items():
        name = parent + key.encode(errors="backslashreplace").decode()
        if isinstance(value, list) and any(isinstance(entry, dict) for entry in value):
            yield name, value
        elif isinstance(value, dict) and depth < MAX_DEPTH:
            yield from _arrays_in(value, f"{name}.", depth + 1)


def _write(entries: list[Any], path: Path) -> None:
    """An array of arrays is rows of cells, and becomes CSV."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as target:
        if any(isinstance(entry, dict) for entry in entries):
            target.writelines(
                "\n" if entry in ({}, None) else json.dumps(entry, ensure_ascii=False) + "\n" for entry in entries
            )
        else:
            csv.writer(target).writerows(entry if isinstance(entry, list) else [entry] for entry in entries)
