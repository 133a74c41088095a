"""The drop folder: each finished file is ingested, then moved to done/ or failed/.

A file moves only after its load is committed, and master data knows a file by its content. So after a crash it is
either filed or still waiting, and taking it again loads nothing twice.
"""

import logging
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from itertools import chain, count
from os.path import lexists
from pathlib import Path

from reelrank.data_prep.detect.data_files import is_companion, open_data_files
from reelrank.data_prep.load.recorded_ingest import recorded_ingest
from reelrank.data_prep.options import DEFAULT_OPTIONS
from reelrank.data_prep.sources.paths import Source
from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.domain.tally import Tally
from reelrank.ops.schedule.drop_watch import Look, is_hidden, look_at, settled
from reelrank.runtime import Runtime

logger = logging.getLogger(__name__)

DONE, FAILED = "done", "failed"
_LONGEST_NOTE_STEM = 60  # characters, so that the note's name fits any file system
_PASSING_FAULTS = Unavailable, OSError, MemoryError  # not the file's
_CATALOGUE = {"movies", "links"}

# A folder's unreadable files are skipped. A loose one is refused, so that someone hears of it, unless it is known:
# as a format's companion, or here.
_EXTRAS = ("readme*", "licen[sc]e*", "checksums.txt", "thumbs.db", "desktop.ini", "*.sh", "*.pl")


@dataclass
class DropReport:
    """What became of each entry, by name."""

    done: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # came with a data set, but holds nothing to load
    waiting: list[str] = field(default_factory=list)  # still being written
    refused: dict[str, str] = field(default_factory=dict)
    left: dict[str, str] = field(default_factory=dict)  # by a fault that may pass
    tallies: defaultdict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))


class DropFolder:
    """Opening it creates it. Only the holder of the run lock may `take` from it."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, settings = runtime, runtime.settings
        self.root = (settings.home / settings.drop_folder.expanduser()).resolve()
        if settings.home.is_relative_to(self.root):
            raise ReelrankError(f"The drop folder {self.root} holds the home. Set drop_folder to a folder of its own.")
        try:
            self.root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ReelrankError(f"Cannot use {self.root} as drop_folder: {error.strerror}.") from None

    def take(self) -> DropReport:
        entries = sorted(
            path for path in self.root.iterdir() if path.name not in (DONE, FAILED) and not is_hidden(path)
        )
        looks = settled(entries, self._runtime.settings.drop_settle_seconds)
        report = DropReport(waiting=[_shown(entry) for entry in entries if entry not in looks])
        if not looks:
            return report
        # A fault of the home is raised here, before any file can be blamed for it.
        master = self._runtime.master
        master.manifest()
        master.storage.create_table_folders()

        wanted, companions = sort_out(looks)
        # Companions go first: left behind by a crash, they would be taken for data of their own.
        for entry in companions + wanted:
            try:
                if entry in companions:
                    self._file_away(entry, DONE)
                    report.skipped.append(_shown(entry))
                else:
                    self._take_one(entry, looks[entry], report)
            except _PASSING_FAULTS as error:
                report.left[_shown(entry)] = _shown(error)
        return report

    def _take_one(self, entry: Path, look: Look, report: DropReport) -> None:
        refusal = self._ingest(entry, report)
        if look_at(entry) != look:  # what is there now has not been read
            report.waiting.append(_shown(entry))
        elif refusal:
            logger.warning("Refused %s: %s", _shown(entry), refusal)
            self._file_away(entry, FAILED, f"{refusal}\n")
            report.refused[_shown(entry)] = refusal
        else:
            self._file_away(entry, DONE)
            report.done.append(_shown(entry))

    def _ingest(self, entry: Path, report: DropReport) -> str | None:
        """Returns why it was refused, if it was."""
        try:
            tallies = recorded_ingest(self._runtime, [entry]).tallies
        except _PASSING_FAULTS:
            raise
        except ReelrankError as error:
            return _shown(error)
        except Exception as error:
            logger.exception("A bug in reading %s", _shown(entry))
            raise Unavailable("ingest", f"reelrank could not handle it: {error!r}") from error
        for subject, tally in tallies.items():
            report.tallies[subject] += tally
        return None

    def _file_away(self, entry: Path, verdict: str, reason: str | None = None) -> None:
        """It keeps its name, which may tell its format. If that is taken, it goes into a folder named for the time."""
        note_name = f"{entry.name[:_LONGEST_NOTE_STEM]}.reason.txt"
        stamp = f"{datetime.now(UTC):%Y-%m-%dT%H%M%SZ}"
        for inner in chain(["", stamp], (f"{stamp}-{number}" for number in count(2))):
            folder = self.root / verdict / inner
            note = folder / note_name
            # A note with this very text is one that a crash left without its file.
            note_fits = not reason or not lexists(note) or (note.is_file() and note.read_bytes() == reason.encode())
            if note_fits and not lexists(folder / entry.name):
                break
        folder.mkdir(parents=True, exist_ok=True)
        if reason:
            note.write_bytes(reason.encode())
        entry.rename(folder / entry.name)


def _shown(subject: Path | BaseException) -> str:
    """As valid Unicode, which a file's name need not be."""
    text = subject.name if isinstance(subject, Path) else str(subject) or type(subject).__name__
    return text.encode(errors="backslashreplace").decode()


def sort_out(looks: Mapping[Path, Look]) -> tuple[list[Path], list[Path]]:
    """The entries to ingest, catalogues first and then oldest first; and their companions, which hold nothing new."""
    companions = [entry for entry in looks if entry.is_file() and _is_companion(entry)]

    def priority(entry: Path) -> tuple[bool, int]:
        return not _has_catalogue(entry), max(file.modified_ns for file in looks[entry].values())

    return sorted((entry for entry in looks if entry not in companions), key=priority), companions


def _is_companion(file: Path) -> bool:
    if file.name in ("ratings_small.csv", "links_small.csv"):  # Kaggle's excerpts, whose user ids clash with the full
        return file.with_name(file.name.replace("_small", "")).exists()
    source = Source(file.name, lambda: file.open("rb"))
    with suppress(ReelrankError):  # told when its turn comes
        return any(fnmatchcase(source.file_name, pattern) for pattern in _EXTRAS) or is_companion(source)
    return False


def _has_catalogue(entry: Path) -> bool:
    # Whatever is wrong with it is told when its turn comes.
    with suppress(Exception), open_data_files([entry], DEFAULT_OPTIONS) as (files, _):
        return any(file.format.subject in _CATALOGUE for file in files)
    return False
