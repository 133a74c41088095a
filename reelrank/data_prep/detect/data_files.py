"""The files to read among those that the user named, each with its format, and those that are not wanted."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from reelrank.data_prep.detect.best_format import Candidate, candidates
from reelrank.data_prep.detect.tables import CONTAINERS, Table, tables_in
from reelrank.data_prep.formats.base import Format
from reelrank.data_prep.formats.letterboxd import Letterboxd
from reelrank.data_prep.formats.personal import AnyPersonal
from reelrank.data_prep.formats.registry import FORMATS
from reelrank.data_prep.options import IGNORE, ReadOptions
from reelrank.data_prep.parse.rows import Records
from reelrank.data_prep.sources.archives import ARCHIVE_SUFFIXES
from reelrank.data_prep.sources.paths import Source, joined, open_sources
from reelrank.data_prep.sources.workbooks import SUFFIXES
from reelrank.data_prep.text import TextFile
from reelrank.domain.errors import ReelrankError

logger = logging.getLogger(__name__)

FORMAT_CHOICES = [*FORMATS, *CONTAINERS]
MOST_SEPARATE_FILES = 100  # of a joinable format, in one folder

_NOT_WITH_A_USER = "it has no ratings or watches, and adds no movies or users with --user"
_LONGEST_HEADER = 50_000
_EXCERPT = re.compile(r"(.*/(?:ratings|links))_small\.csv(?:\.gz)?")
_USUAL_NAMES = {
    *(name for format in FORMATS.values() for name in format.file_names),
    *(f"ratings{suffix}" for suffix in (".json", ".jsonl", ".ndjson", ".parquet", *SUFFIXES)),
}


class NotRecognised(ReelrankError):
    pass


class DataFile(NamedTuple):
    text: TextFile
    format: Format


@contextmanager
def open_data_files(paths: Sequence[Path | Source], options: ReadOptions) -> Iterator[tuple[list[DataFile], list[str]]]:
    """The files to read, at least one, and the names of those skipped."""
    if options.format and options.format not in FORMAT_CHOICES:
        raise ReelrankError(f"There is no format {options.format!r}. Choose from {', '.join(FORMAT_CHOICES)}.")
    with open_sources(paths) as sources, ExitStack() as held:
        files, skipped = sort_out(sources, options, held)
        for name, reason in skipped:
            logger.info("Skipped %s: %s", name, reason)
        if not files:
            where = ", ".join(map(str, paths))
            raise ReelrankError(f"Found nothing to read in {where}. {_expectation(_named(options))}")
        yield files if options.encoding else list(_joined_if_many(files)), [name for name, _ in skipped]


def sort_out(
    sources: Sequence[Source], options: ReadOptions, held: ExitStack
) -> tuple[list[DataFile], list[tuple[str, str]]]:
    """The files to read, and the others' names with the reasons. They can be read for as long as `held` is."""
    names = {source.name.removesuffix(".gz") for source in sources}
    files, skipped = [], []
    unfollowed = [*options.columns.headers.items(), *((IGNORE, header) for header in options.columns.ignored)]
    for whole in sources:
        tables = _why_unwanted(whole, names) or _tables_in(whole.partitioned(), options, held)
        if isinstance(tables, str):
            skipped.append((whole.name, tables))
            continue
        for table in tables:
            if isinstance(candidate := _recognise(table, options), str):
                skipped.append((table("utf-8").name, candidate))
            else:
                unfollowed = [choice for choice in unfollowed if not candidate.follows(*choice)]
                candidate.refuse_if_in_doubt()
                files.append(DataFile(candidate.text.without_head(), candidate.format))
    if files and unfollowed:  # a misspelt choice of a column must not pass unnoticed
        field, header = unfollowed[0]
        raise ReelrankError(
            f"--column {field}={header} is not used: no file has a column {header!r} and a use for that field. "
            "See how the columns are read with --dry-run."
        )
    if options.user and not options.format:
        foreign = _not_for_one_person(files)
        files = [file for file in files if file not in foreign]
        skipped += [(file.text.name, _NOT_WITH_A_USER) for file in foreign]
    return _with_current_ratings(files), skipped


def _not_for_one_person(files: list[DataFile]) -> list[DataFile]:
    """A person's files must not pass for a catalogue. One may come along with them, under its usual name."""
    usual_names = _USUAL_NAMES if any(file.format.subject == "ratings" for file in files) else ()
    foreign = [
        file
        for file in files
        if file.format.subject not in ("ratings", "tags") and file.text.source.file_name not in usual_names
    ]
    for text, _ in foreign:
        if text.source.inner_path is None:
            raise NotRecognised(f"{text.name} is refused: {_NOT_WITH_A_USER}. If it is the site's, leave that out.")
    return foreign


def _tables_in(source: Source, options: ReadOptions, held: ExitStack) -> list[Table] | str:
    """Or else why it is skipped."""
    try:
        return tables_in(source, options, held)
    except ReelrankError as error:
        if _must_be_read(source):
            raise
        return str(error)


def _must_be_read(source: Source) -> bool:
    return source.inner_path is None or source.file_name in _USUAL_NAMES


def _with_current_ratings(files: list[DataFile]) -> list[DataFile]:
    """Tells a Letterboxd diary of the ratings that came with it."""
    for text, format in files:
        if type(format) is Letterboxd and format.holds_current_ratings(text):
            return [file._replace(format=Letterboxd(text)) if file.format is format else file for file in files]
    return files


def _joined_if_many(files: list[DataFile]) -> Iterator[DataFile]:
    for (format, _), group in groupby(files, key=lambda file: (file.format, file.text.name.rpartition("/")[0])):
        alike = list(group)
        if format.is_joinable and len(alike) > MOST_SEPARATE_FILES:
            yield DataFile(TextFile(joined([file.text.source for file in alike]), format.encoding), format)
        else:
            yield from alike


def is_companion(source: Source) -> bool:
    """The name may not settle it: MovieLens's users.dat is read, and MovieTweetings's is of no use."""
    name, formats = source.file_name, FORMATS.values()
    return any(fnmatchcase(name, pattern) for format in formats for pattern in format.companions) and not any(
        name in format.file_names and format.recognises(TextFile(source, format.encoding)) for format in formats
    )


def _why_unwanted(source: Source, names: set[str]) -> str | None:
    """Whatever the user named is wanted."""
    if source.inner_path is None:
        return None
    if "_delta_log" in source.inner_path.parts:
        raise ReelrankError(
            f"{source.name} is part of a Delta table, whose files also hold its deleted rows. "
            "Write the table out as plain Parquet."
        )
    if source.is_clutter:
        return "not data"
    if source.name.lower().endswith(ARCHIVE_SUFFIXES):
        return "an archive within an archive is not opened, so unpack the outer one to read it"
    if source.file_name.endswith(".numbers"):
        return "save it as CSV or .xlsx to have it read"
    if is_companion(source):
        return "a part of its data set that is not used"
    # Kaggle's ratings_small.csv gives other people the user ids of the ratings.csv beside it.
    if (excerpt := _EXCERPT.fullmatch(source.name)) and f"{excerpt[1]}.csv" in names:
        return "the full file is beside it"
    return None


def _recognise(as_text: Table, options: ReadOptions) -> Candidate | str:
    """Or else why it is skipped."""
    source = as_text("utf-8").source
    if found := candidates(as_text, options):
        best = found[0]
        is_stray = len(found) == 1 and isinstance(best.format, AnyPersonal) and not _must_be_read(source)
        if is_stray and not options.user:
            return "it looks like one person's ratings or watches, which are read with --user"
        return (source.inner_path is not None and best.format.why_unwanted(best.text)) or best
    formats = _named(options) or list(FORMATS.values())
    named_like = [format for format in formats if source.file_name in format.file_names]
    if source.inner_path is None or named_like or (_must_be_read(source) and not options.format):
        text = as_text(formats[-1].encoding)
        raise NotRecognised(f"{source.name} {_diagnosis(text, _named(options) or named_like)}")
    return f"not in the format {options.format}" if options.format else "format not recognised"


def _named(options: ReadOptions) -> list[Format]:
    return [format for format in FORMATS.values() if format.name == options.format]


def _diagnosis(file: TextFile, likely: list[Format]) -> str:
    if isinstance(file, Records):
        return (
            f"lacks the columns of a known format: it has {', '.join(file.sample[0])[:200]!r}. "
            f"{_expectation(likely, 'columns')} If a column goes by another name, give --column FIELD=HEADER."
        )
    if not file.filled_head:
        return "is empty. Export or download it again."
    first_line = file.filled_head[0]
    if file.source.file_name.endswith((*SUFFIXES, ".numbers")) and not file.source.encoding:
        return (
            "is a spreadsheet's workbook that cannot be read here. Save the sheet as CSV (UTF-8), and name that file."
        )
    if any("\0" in line for line in file.head):
        return "is binary, or text in another encoding. Save it as CSV, or add --encoding utf-16 if it is that."
    if max(map(len, file.head)) > _LONGEST_HEADER:
        return (
            f"begins with a line too long for a header, over {_LONGEST_HEADER:,} characters. Put one row on each line."
        )
    return (
        f"has no header with the columns needed, nor the rows of a known format: it begins {first_line[:80]!r}. "
        f"{_expectation(likely)} If a column goes by another name, give --column FIELD=HEADER."
    )


def _expectation(likely: list[Format], what: str = "a first line") -> str:
    formats = likely or [FORMATS["ratings"], FORMATS["movies"]]
    return f"Expected {what} such as {' or '.join(format.example for format in formats)}."
