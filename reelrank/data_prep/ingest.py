"""Files into master data, as one load."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from reelrank.data_prep.matching import CatalogueIndex, Retitling, find_retitling
from reelrank.data_prep.options import DEFAULT_OPTIONS, ReadOptions
from reelrank.data_prep.reading import FileReader, RowReader
from reelrank.data_prep.recognition import DataFile, open_data_files
from reelrank.data_prep.stored_catalogue import is_in_force
from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.domain.scale import Scale
from reelrank.domain.tally import Tally
from reelrank.eventlog.base import EventLog, Position
from reelrank.warehouse.loads import LoadWriter, open_load
from reelrank.warehouse.manifest import Load, Origin
from reelrank.warehouse.master import MasterData

logger = logging.getLogger(__name__)

SUBJECTS = ("ratings", "watches", "movies", "links", "tags")
_CATALOGUE = {"movies", "links"}
_REMEDY = "Say when its ratings were made with --as-of, such as --as-of 2019-12-31."


class IngestReport(NamedTuple):
    load: str | None  # None when nothing was stored
    tallies: dict[str, Tally]  # for each of SUBJECTS
    skipped: list[str]  # files
    skipped_lines: int = 0  # of request logs: well formed, but neither a rating nor a watch
    unmatched: Sequence[dict[str, Any]] = ()  # films of a person's export
    is_new: bool = False  # whether there is anything to store, which a dry run does not
    retitling: Retitling | None = None
    unused_columns: Mapping[str, list[str]] = {}  # by file

    def summary(self) -> dict[str, object]:
        tallies = {subject: tally.summary() for subject, tally in self.tallies.items()}
        others = {"skipped": self.skipped, "skipped_lines": self.skipped_lines, "unmatched": list(self.unmatched)}
        retitled = self.retitling.movies if self.retitling else 0
        return {
            "load": self.load,
            **tallies,
            **others,
            "new": self.is_new,
            "retitled": retitled,
            "unused_columns": self.unused_columns,
        }


def ingest(
    master: MasterData,
    paths: Sequence[Path],
    options: ReadOptions = DEFAULT_OPTIONS,
    origin: Origin = "files",
    *,
    logs: Sequence[EventLog] = (),
) -> IngestReport:
    """All or nothing: if one file is refused, none is stored. `logs` are asked for live votes."""
    with (
        open_data_files(paths, options) as (files, skipped),
        open_ingestion(master, origin, options, logs) as ingestion,
    ):
        if options.user and not any(file.format.is_personal for file in files):
            logger.warning("--user is not used: it is for an IMDb or Letterboxd export, and there is none")
        # A person's export goes last, so that it finds the catalogue and the scale that the other files bring.
        for file in sorted(files, key=lambda file: file.format.is_personal):
            ingestion.add_file(file)
        return ingestion.finish(skipped)


class Ingestion:
    def __init__(self, master: MasterData, writer: LoadWriter, options: ReadOptions, logs: Sequence[EventLog]) -> None:
        self.manifest = writer.manifest
        self.started_ms = writer.started_ms
        self.scale: Scale | None = writer.manifest.scale
        self._master = master
        self._writer = writer
        self._options = options
        self._logs = logs
        self._may_be_undated = options.as_of_ms is not None
        self._digests = {source.digest for load in writer.manifest.loads for source in load.sources}
        self._repeats: list[str] = []
        self._unmatched: list[dict[str, Any]] = []
        self._unused_columns: dict[str, list[str]] = {}

    def add_file(self, file: DataFile) -> None:
        digest, catalogue = file.text.source.digest(), None
        if file.format.is_personal:
            loads = [*self.manifest.loads, self._writer.catalogue_so_far()]
            digest, catalogue = self._personal_digest(digest, loads), CatalogueIndex(self._master, loads)
        if digest in self._digests and (file.format.subject not in _CATALOGUE or self._is_in_force(digest)):
            logger.info("Already have %s", file.text.name)
            self._repeats.append(digest)
        else:
            self.add(FileReader(file, self._options, self.scale, self.started_ms, catalogue), digest)
            if unused := file.format.unused_columns(file.text):
                logger.info("Not used from %s: %s", file.text.name, ", ".join(map(repr, unused)))
                self._unused_columns[file.text.name] = unused

    def add(self, reader: RowReader, digest: str) -> None:
        logger.info("Reading %s from %s", reader.subject, reader.name)
        self._digests.add(digest)
        self._writer.begin_source(reader.name, digest)
        for accepted, rejected, duplicates in reader.batches():
            if reader.subject == "tags":
                self._writer.add_users_rows("tags", accepted)
            elif reader.subject != "ratings":
                self._writer.add_catalogue(reader.subject, accepted.drop_columns("full_title"), duplicates=duplicates)
            else:
                if accepted["time_ms"].null_count and not self._may_be_undated:
                    refuse_if_any_are_live(reader.name, self._master, self._logs)
                    self._may_be_undated = True
                if accepted["steps"].null_count < len(accepted):
                    self.scale = reader.scale
                self._writer.add_events(accepted)
            self._writer.add_rejects(rejected)
        self._writer.count_skipped_lines(reader.skipped_lines)
        self._unmatched += reader.unmatched

    def finish(self, skipped: list[str], read_up_to: Position | None = None) -> IngestReport:
        load = self._writer.write(read_up_to, undated_ms=self._options.as_of_ms)
        retitling = find_retitling(self._master, self.manifest.loads, load)
        is_new = bool(load.tallies or read_up_to)
        if is_stored := is_new and not self._options.dry_run:
            if retitling and retitling.is_suspect and not self._options.may_retitle:
                raise ReelrankError(f"{retitling.description} If it is the same catalogue, confirm with --yes.")
            self._writer.commit(load, self.scale, read_up_to)
        sources = {source.digest: source for one in (*self.manifest.loads, load) for source in one.sources}
        repeats = [sources[digest] for digest in self._repeats]
        repeated = sum((Counter(source.rows) for source in repeats), Counter[str]())
        tallies = {
            subject: load.tallies.get(subject, Tally()) + Tally(duplicates=repeated[subject]) for subject in SUBJECTS
        }
        skipped_lines = sum(source.skipped_lines for source in (*load.sources, *repeats))
        stored_as = load.id if is_stored else None
        return IngestReport(
            stored_as, tallies, skipped, skipped_lines, self._unmatched, is_new, retitling, self._unused_columns
        )

    def _is_in_force(self, digest: str) -> bool:
        """A file that a later one has overridden is news again."""
        return is_in_force(self._master.storage, [*self.manifest.loads, self._writer.catalogue_so_far()], digest)

    def _personal_digest(self, content: str, loads: list[Load]) -> str:
        """The same export is news for another user, and again once the catalogue has changed."""
        catalogue = sorted(
            source.digest for load in loads for source in load.sources if source.rows.keys() & _CATALOGUE
        )
        return hashlib.sha256(repr([content, self._options.user, catalogue]).encode()).hexdigest()


@contextmanager
def open_ingestion(
    master: MasterData, origin: Origin, options: ReadOptions, logs: Sequence[EventLog] = ()
) -> Iterator[Ingestion]:
    with open_load(master, origin) as writer:
        if origin != "sample" and any(load.origin == "sample" for load in writer.manifest.loads):
            raise ReelrankError(
                f"{master.home.root} holds the demo's generated ratings, which must not mix with yours. "
                "Delete that folder, or name another with --home."
            )
        yield Ingestion(master, writer, options, logs)


def refuse_if_any_are_live(undated_file: str, master: MasterData, logs: Sequence[EventLog]) -> None:
    """Undated rows count as made now, so they must not be loaded over live votes."""
    try:
        is_archived = any(load.origin == "log" for load in master.manifest().loads)
        has_any = is_archived or any(any(log.extent().end.values()) for log in logs)
    except Unavailable as error:
        raise Unavailable(
            error.part,
            f"{undated_file} has no dates, and the log cannot be asked for live votes that it would override. "
            f"{error} Try again later. Or: {_REMEDY}",
        ) from error
    if has_any:
        raise ReelrankError(
            f"{undated_file} is refused: it has no timestamp or date column, so it would override this home's "
            f"live votes. {_REMEDY}"
        )
