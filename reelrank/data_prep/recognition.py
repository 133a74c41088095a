"""Which format each file is in, and which files are not wanted."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path, PurePath
from typing import NamedTuple

from reelrank.data_prep.formats.base import Format
from reelrank.data_prep.formats.registry import FORMATS
from reelrank.data_prep.options import ReadOptions
from reelrank.data_prep.sources import Source, open_sources
from reelrank.data_prep.text import TextFile
from reelrank.domain.errors import ReelrankError

logger = logging.getLogger(__name__)

_LONGEST_HEADER = 50_000


class DataFile(NamedTuple):
    text: TextFile
    format: Format


@contextmanager
def open_data_files(paths: Sequence[Path], options: ReadOptions) -> Iterator[tuple[list[DataFile], list[str]]]:
    """The files to read, at least one, and the names of those skipped."""
    if options.format and options.format not in FORMATS:
        raise ReelrankError(f"There is no format {options.format!r}. Choose from {', '.join(FORMATS)}.")
    formats = [FORMATS[options.format]] if options.format else list(FORMATS.values())
    with open_sources(paths) as sources:
        files, skipped = [], []
        for source in sources:
            if not source.is_clutter and (file := _recognise(source, formats, options.encoding)):
                files.append(file)
            else:
                logger.info("Skipped %s: %s", source.name, "not data" if source.is_clutter else "format not recognised")
                skipped.append(source.name)
        if not files:
            raise ReelrankError(f"Found nothing to read in {', '.join(map(str, paths))}. {_expectation(formats)}")
        yield files, skipped


def _recognise(source: Source, formats: list[Format], encoding: str | None) -> DataFile | None:
    as_text = cache(lambda implied: TextFile(source, encoding or implied))
    for format in formats:
        if format.recognises(text := as_text(format.encoding)):
            return DataFile(text, format)
    named_like = [format for format in formats if PurePath(source.name).name.lower() in format.file_names]
    if source.inner_path is None or named_like:
        raise ReelrankError(f"{source.name} {_diagnosis(text.head, named_like or formats)}")
    return None


def _diagnosis(head: list[str], formats: list[Format]) -> str:
    if not any(line.strip() for line in head):
        return "is empty. Export or download it again."
    if any("\0" in line for line in head):
        return "is binary, or text in another encoding. Save it as CSV, or add --encoding utf-16 if it is that."
    if max(map(len, head)) > _LONGEST_HEADER:
        return (
            f"begins with a line too long for a header, over {_LONGEST_HEADER:,} characters. Put one row on each line."
        )
    first_line = next(line for line in head if line.strip())
    return f"has no header with the columns needed: it begins {first_line[:80]!r}. {_expectation(formats)}"


def _expectation(formats: list[Format]) -> str:
    return f"Expected a header such as {' or '.join(format.example for format in formats)}."
