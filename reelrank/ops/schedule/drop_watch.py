"""Which entries of a folder have been written to the end."""

import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

SECONDS_BETWEEN_LOOKS = 1

_TEMPORARY_ENDS = (".part", ".partial", ".filepart", ".tmp", ".temp", ".crdownload", ".download")
_HIDDEN_STARTS = (".", "~$")


class _FileState(NamedTuple):
    inode: int
    size: int
    modified_ns: int


Look = dict[Path, _FileState]


def look_at(entry: Path) -> Look:
    """The state of a file, or of each file under a folder."""
    look = {}
    for path in entry.rglob("*") if entry.is_dir() else [entry]:
        with suppress(OSError):  # gone since, or a broken link
            if stat.S_ISREG((status := path.stat()).st_mode):
                look[path] = _FileState(status.st_ino, status.st_size, status.st_mtime_ns)
    return look


def is_hidden(entry: Path) -> bool:
    return entry.name.startswith(_HIDDEN_STARTS) or entry.name.endswith("~")


def settled(entries: Iterable[Path], settle_seconds: float) -> dict[Path, Look]:
    """Those that seem finished, each as it was last seen."""
    looks = {entry: look_at(entry) for entry in entries}
    # A browser keeps an empty NAME beside NAME.part until the download ends.
    unfinished = {entry.with_suffix("") for entry in looks if _is_temporary(entry)}
    quiet = {
        entry: look
        for entry, look in looks.items()
        if look and entry not in unfinished and _is_quiet(entry, look, settle_seconds)
    }
    if quiet:
        time.sleep(SECONDS_BETWEEN_LOOKS)  # a copy that keeps the original's time looks old from the start
    return {entry: look for entry, look in quiet.items() if look_at(entry) == look}


def _is_quiet(entry: Path, look: Look, settle_seconds: float) -> bool:
    # A time far in the future comes from another machine's clock, and must not hold a file back for good.
    return not any(map(_is_temporary, [entry, *look])) and all(
        abs(time.time() - file.modified_ns / 1e9) >= settle_seconds for file in look.values()
    )


def _is_temporary(path: Path) -> bool:
    return path.name.lower().endswith(_TEMPORARY_ENDS)
