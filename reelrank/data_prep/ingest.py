"""Files into master data, as one load."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from reelrank.data_prep.options import DEFAULT_OPTIONS, ReadOptions
from reelrank.data_prep.reading import FileReader
from reelrank.data_prep.recognition import open_data_files
from reelrank.domain.errors import ReelrankError
from reelrank.domain.tally import Tally
from reelrank.warehouse.loads import LoadWriter, open_load
from reelrank.warehouse.manifest import Origin
from reelrank.warehouse.master import MasterData

logger = logging.getLogger(__name__)

SUBJECTS = ("ratings", "movies", "links")


class IngestReport(NamedTuple):
    load: str | None  # None when nothing was new
    tallies: dict[str, Tally]  # for each of SUBJECTS
    skipped: list[str]

    def summary(self) -> dict[str, object]:
        tallies = {subject: tally.summary() for subject, tally in self.tallies.items()}
        return {"load": self.load, **tallies, "skipped": self.skipped}


def ingest(
    master: MasterData, paths: Sequence[Path], options: ReadOptions = DEFAULT_OPTIONS, origin: Origin = "files"
) -> IngestReport:
    """All or nothing: if one file is refused, none is stored."""
    with open_data_files(paths, options) as (files, skipped), open_load(master, origin) as writer:
        if origin != "sample" and any(load.origin == "sample" for load in writer.manifest.loads):
            raise ReelrankError(
                f"{master.home.root} holds the demo's generated ratings, which must not mix with yours. "
                "Delete that folder, or name another with --home."
            )
        known = {source.digest: source for load in writer.manifest.loads for source in load.sources}
        fresh: set[str] = set()
        repeats = []
        scale = writer.manifest.scale
        for file in files:
            reader = FileReader(file, options, scale, writer.started_ms)
            digest = file.text.source.digest()
            if digest in known or digest in fresh:
                logger.info("Already have %s", reader.name)
                repeats.append(digest)
                continue
            logger.info("Reading %s from %s", reader.subject, reader.name)
            fresh.add(digest)
            writer.begin_source(reader.name, digest)
            if _add_rows(writer, reader) and reader.subject == "ratings":
                scale = reader.scale
        load = writer.write()
        if load.tallies:
            writer.commit(load, scale)
    known |= {source.digest: source for source in load.sources}
    repeated = sum((Counter(known[digest].rows) for digest in repeats), Counter[str]())
    tallies = {
        subject: load.tallies.get(subject, Tally()) + Tally(duplicates=repeated[subject]) for subject in SUBJECTS
    }
    return IngestReport(load.id if load.tallies else None, tallies, skipped)


def _add_rows(writer: LoadWriter, reader: FileReader) -> int:
    """Returns how many were valid."""
    valid = 0
    for accepted, rejected, duplicates in reader.batches():
        if reader.subject == "ratings":
            writer.add_events(accepted)
        else:
            writer.add_catalogue(reader.subject, accepted.drop_columns("full_title"), duplicates=duplicates)
        writer.add_rejects(rejected)
        valid += len(accepted)
    return valid
