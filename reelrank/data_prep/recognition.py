"""Which format each file is in, and which files are not wanted."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from reelrank.data_prep.formats.base import Format
from reelrank.data_prep.formats.registry import FORMATS
from reelrank.data_prep.options import ReadOptions
from reelrank.data_prep.sources import Source, joined, open_sources
from reelrank.data_prep.text import TextFile
from reelrank.data_prep.unpacking import ARCHIVE_SUFFIXES
from reelrank.domain.errors import ReelrankError

logger = logging.getLogger(__name__)

MOST_SEPARATE_FILES = 100  # of a joinable format, in one folder

_LONGEST_HEADER = 50_000
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
_EXCERPT = re.compile(r"(.*/(?:ratings|links))_small\.csv(?:\.gz)?")
_JSON_ARRAY = re.compile(r"\[\s*\{")


class DataFile(NamedTuple):
    text: TextFile
    format: Format


@contextmanager
def open_data_files(paths: Sequence[Path], options: ReadOptions) -> Iterator[tuple[list[DataFile], list[str]]]:
    """The files to read, at least one, and the names of those skipped."""
    if options.format and options.format not in FORMATS:
        raise ReelrankError(f"There is no format {options.format!r}. Choose from {', '.join(FORMATS)}.")
    with open_sources(paths) as sources:
        names = {source.name.removesuffix(".gz") for source in sources}
        files, skipped = [], []
        for source in sources:
            reason = _why_unwanted(source, names)
            if not reason and (file := _recognise(source, options)):
                files.append(file)
            else:
                logger.info("Skipped %s: %s", source.name, reason or "format not recognised")
                skipped.append(source.name)
        if not files:
            named = [FORMATS[options.format]] if options.format else []
            raise ReelrankError(f"Found nothing to read in {', '.join(map(str, paths))}. {_expectation(named)}")
        yield files if options.encoding else list(_joined_if_many(files)), skipped


def _joined_if_many(files: list[DataFile]) -> Iterator[DataFile]:
    for (format, _), group in groupby(files, key=lambda file: (file.format, file.text.name.rpartition("/")[0])):
        alike = list(group)
        if format.is_joinable and len(alike) > MOST_SEPARATE_FILES:
            yield DataFile(TextFile(joined([file.text.source for file in alike]), format.encoding), format)
        else:
            yield from alike


def _why_unwanted(source: Source, names: set[str]) -> str | None:
    """Whatever the user named is wanted."""
    if source.inner_path is None:
        return None
    if source.is_clutter:
        return "not data"
    if source.name.lower().endswith(ARCHIVE_SUFFIXES):
        return "an archive within an archive is not opened, so unpack the outer one to read it"
    if source.file_name.endswith(_WORKBOOKS):
        return "save it as CSV to have it read"
    if any(fnmatchcase(source.file_name, pattern) for format in FORMATS.values() for pattern in format.companions):
        return "a part of its data set that is not used"
    # Kaggle's ratings_small.csv gives other people the user ids of the ratings.csv beside it.
    if (excerpt := _EXCERPT.fullmatch(source.name)) and f"{excerpt[1]}.csv" in names:
        return "the full file is beside it"
    return None


def _recognise(source: Source, options: ReadOptions) -> DataFile | None:
    as_text = cache(lambda implied: TextFile(source, options.encoding or implied, is_implied=not options.encoding))
    formats = [FORMATS[options.format]] if options.format else list(FORMATS.values())
    for format in formats:
        text = as_text(format.encoding)
        if format.can_read(text) if options.format else format.recognises(text):
            return DataFile(text.without_head(), format)
    named_like = [format for format in formats if source.file_name in format.file_names]
    if source.inner_path is None or named_like:
        raise ReelrankError(f"{source.name} {_diagnosis(text, formats if options.format else named_like)}")
    return None


def _diagnosis(file: TextFile, likely: list[Format]) -> str:
    if not file.filled_head:
        return "is empty. Export or download it again."
    first_line = file.filled_head[0]
    if file.source.file_name.endswith(_WORKBOOKS):
        return "is a spreadsheet's workbook. Save the sheet as CSV (UTF-8), and name that file."
    if first_line.startswith("PAR1"):
        return f"is Parquet, which is read if it has the columns of a ratings table: {FORMATS['ratings'].example}."
    if any("\0" in line for line in file.head):
        return "is binary, or text in another encoding. Save it as CSV, or add --encoding utf-16 if it is that."
    if _JSON_ARRAY.match("".join(file.filled_head[:2])):
        return "is one JSON array. Save it as JSON Lines, with an object on each line, as `jq -c '.[]'` does."
    if max(map(len, file.head)) > _LONGEST_HEADER:
        return (
            f"begins with a line too long for a header, over {_LONGEST_HEADER:,} characters. Put one row on each line."
        )
    return (
        f"has no header with the columns needed, nor the rows of a known format: it begins {first_line[:80]!r}. "
        f"{_expectation(likely)}"
    )


def _expectation(likely: list[Format]) -> str:
    formats = likely or [FORMATS["ratings"], FORMATS["movies"]]
    return f"Expected a first line such as {' or '.join(format.example for format in formats)}."
