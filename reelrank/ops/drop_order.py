"""Which dropped entries to ingest, and in what order."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from reelrank.data_prep.options import DEFAULT_OPTIONS
from reelrank.data_prep.recognition import open_data_files
from reelrank.ops.drop_watch import Look

_CATALOGUE = {"movies", "links"}

# What public data sets bring along. Any other file that cannot be read is refused, so that someone hears of it.
_COMPANION = re.compile(
    r"(readme|licen[sc]e).*|tags\.(csv|dat)|genome-(scores|tags)\.csv|users\.dat|checksums\.txt|thumbs\.db|desktop\.ini"
    r"|u\.(genre|info|occupation|user)|u[1-5ab]\.(base|test)|allbut\.pl|mku\.sh|split_ratings\.sh"
    r"|(probe|qualifying)\.txt|(credits|keywords)\.csv",
    re.IGNORECASE,
)


def sort_out(looks: Mapping[Path, Look]) -> tuple[list[Path], list[Path]]:
    """The entries to ingest, catalogues first and then oldest first; and their companions, which hold nothing new."""
    companions = [entry for entry in looks if entry.is_file() and _COMPANION.fullmatch(entry.name)]

    def turn(entry: Path) -> tuple[bool, int]:
        return not _has_catalogue(entry), max(file.modified_ns for file in looks[entry].values())

    return sorted((entry for entry in looks if entry not in companions), key=turn), companions


def _has_catalogue(entry: Path) -> bool:
    # Whatever is wrong with it is told when its turn comes.
    with suppress(Exception), open_data_files([entry], DEFAULT_OPTIONS) as (files, _):
        return any(file.format.subject in _CATALOGUE for file in files)
    return False
