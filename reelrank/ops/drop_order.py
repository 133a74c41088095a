"""Which dropped entries to ingest, and in what order."""

from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from reelrank.data_prep.formats.registry import FORMATS
from reelrank.data_prep.options import DEFAULT_OPTIONS
from reelrank.data_prep.recognition import open_data_files
from reelrank.ops.drop_watch import Look

_CATALOGUE = {"movies", "links"}

# A folder's unreadable files are skipped. A loose one is refused, so that someone hears of it, unless it is known:
# as a format's companion, or here.
_EXTRAS = ("readme*", "licen[sc]e*", "checksums.txt", "thumbs.db", "desktop.ini", "*.sh", "*.pl")
_UNREAD_TABLES = ("tags.csv", "genome-scores.csv", "genome-tags.csv")


def sort_out(looks: Mapping[Path, Look]) -> tuple[list[Path], list[Path]]:
    """The entries to ingest, catalogues first and then oldest first; and their companions, which hold nothing new."""
    companions = [entry for entry in looks if entry.is_file() and _is_companion(entry)]

    def turn(entry: Path) -> tuple[bool, int]:
        return not _has_catalogue(entry), max(file.modified_ns for file in looks[entry].values())

    return sorted((entry for entry in looks if entry not in companions), key=turn), companions


def _is_companion(file: Path) -> bool:
    if file.name in ("ratings_small.csv", "links_small.csv"):  # Kaggle's excerpts, whose user ids clash with the full
        return file.with_name(file.name.replace("_small", "")).exists()
    patterns = [*_EXTRAS, *_UNREAD_TABLES, *(pattern for format in FORMATS.values() for pattern in format.companions)]
    return any(fnmatchcase(file.name.lower().removesuffix(".gz"), pattern) for pattern in patterns)


def _has_catalogue(entry: Path) -> bool:
    # Whatever is wrong with it is told when its turn comes.
    with suppress(Exception), open_data_files([entry], DEFAULT_OPTIONS) as (files, _):
        return any(file.format.subject in _CATALOGUE for file in files)
    return False
