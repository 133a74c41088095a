"""The import. Each chunk commits with its totals, its rejected rows and the line reached, so it can resume anywhere."""

import hashlib
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
from sqlalchemy import and_, select, update

from reelrank.data_prep.options import DEFAULT_OPTIONS, ReadOptions
from reelrank.data_prep.parse.rows import with_columns
from reelrank.data_prep.sources.paths import open_sources
from reelrank.db.database import Database
from reelrank.db.documents import Document
from reelrank.db.server import hold_lock, insert_if_new
from reelrank.domain.erasure import ErasedUsers
from reelrank.domain.errors import ReelrankError
from reelrank.domain.tally import Tally
from reelrank.domain.times import now_ms
from reelrank.domain.wording import counted
from reelrank.features.reviews.authors import Authors
from reelrank.features.reviews.importing.bulk import (
    build_missing_indexes,
    bulk_path,
    drop_indexes_unless_in_use,
    refresh_statistics,
)
from reelrank.features.reviews.importing.chunk import Chunk, drop_erased_details, drop_erased_reviews
from reelrank.features.reviews.importing.files import ReviewFile, find_files
from reelrank.features.reviews.importing.storing import store_chunk
from reelrank.features.reviews.importing.subjects import REVIEWS, SUBJECTS
from reelrank.features.reviews.quarantine import Reason
from reelrank.features.reviews.rules import TOTALS_LOCK
from reelrank.features.reviews.tables import characteristic_totals, imports, product_totals, quarantine
from reelrank.monitoring.runs import close_abandoned, recorded_run
from reelrank.system.threads import read_ahead

logger = logging.getLogger(__name__)

_RUN_KIND = "reviews"
_PROGRESS_SECONDS = 3


class ImportReport(NamedTuple):
    import_id: str
    tallies: dict[str, Tally]  # of the whole import, however many runs it took
    is_repeat: bool

    def summary(self) -> dict[str, Any]:
        counts = {name: tally.summary() | {"reasons": tally.rejected_by_reason} for name, tally in self.tallies.items()}
        return {"import": self.import_id, "already_imported": self.is_repeat} | counts


def import_reviews(
    database: Database, erased: Document[ErasedUsers], path: Path, options: ReadOptions = DEFAULT_OPTIONS
) -> ImportReport:
    refusal = "Another import of reviews is running. Let it finish."
    with open_sources([path]) as sources, database.lock("review-import", refusal=refusal):
        files = find_files(sources, options)
        import_id = _content_id(files)
        close_abandoned(database, _RUN_KIND)
        with recorded_run(database, _RUN_KIND, source=str(path)) as run:
            loads = {file.subject.name: _FileLoad(database, import_id, file) for file in files}
            is_repeat = all(load.is_done for load in loads.values())
            for subject in SUBJECTS:
                if (load := loads.get(subject.name)) and not load.is_done:
                    drop_indexes_unless_in_use(database, subject.table)
                    load.finish(erased)
                build_missing_indexes(database, subject.table)  # also those that a killed import left unbuilt
            refresh_statistics(database, product_totals, characteristic_totals, *(each.table for each in SUBJECTS))
            report = ImportReport(import_id, {name: load.tally for name, load in loads.items()}, is_repeat)
            if not is_repeat:
                run.note_rows(report.tallies)
    return report


def _content_id(files: list[ReviewFile]) -> str:
    """Of all the files together: whether a row is an orphan depends on the others."""
    logger.info("Reading %s", ", ".join(file.subject.file_name for file in files))
    with ThreadPoolExecutor() as pool:
        digests = pool.map(lambda file: f"{file.subject.name} {file.text.source.digest}", files)
        return hashlib.sha256(" ".join(digests).encode()).hexdigest()[:12]


class _FileLoad:
    def __init__(self, database: Database, import_id: str, file: ReviewFile) -> None:
        self._database, self._file = database, file
        self._key = {"import_id": import_id, "subject": file.subject.name}
        self._is_own = and_(*(imports.c[name] == value for name, value in self._key.items()))
        with database.transaction() as connection:
            start = self._key | {"line": 0, "is_done": False, "tally": {}, "started_ms": now_ms()}
            insert_if_new(connection, imports, start)
            saved = connection.execute(select(imports).where(self._is_own)).one()
        self._line, self.is_done, self.tally = saved.line, saved.is_done, msgspec.convert(saved.tally, Tally)

    def finish(self, erased: Document[ErasedUsers]) -> None:
        subject, authors = self._file.subject, Authors(self._database)
        contested, of_erased = self._rejected_ids(Reason.ID_TAKEN), self._rejected_ids(Reason.ERASED_USER)
        name, told = subject.file_name, time.monotonic()
        if self._line:
            logger.info("%s: resuming after line %s", name, f"{self._line:,}")
        for chunk in read_ahead(self._file.chunks(self._line)):
            if subject is REVIEWS:
                drop_erased_reviews(chunk, authors, erased.read())
            elif subject.review_id:
                drop_erased_details(chunk, of_erased)
            self._commit(chunk, contested)
            if time.monotonic() - told > _PROGRESS_SECONDS:
                logger.info("%s: %s rows so far", name, f"{self.tally.read:,}")
                told = time.monotonic()
        self._database.execute(update(imports).where(self._is_own).values(is_done=True))
        logger.info("%s: %s read in all", name, counted(self.tally.read, "row"))

    def _commit(self, chunk: Chunk, contested: pa.Array) -> None:
        with self._database.transaction() as connection:
            hold_lock(connection, TOTALS_LOCK)
            if connection.scalar(select(imports.c.line).where(self._is_own)) != self._line:
                raise ReelrankError("Another host is importing these same files. Let it finish.")
            bulk = bulk_path(connection)
            store_chunk(bulk, self._file.subject, chunk, contested)
            for rejected in chunk.rejected:
                bulk.insert(quarantine, with_columns(rejected, **self._key))
            tally = self.tally + chunk.tally()
            progress = {"line": chunk.last_line, "tally": msgspec.to_builtins(tally)}
            connection.execute(update(imports).where(self._is_own).values(progress))
        self._line, self.tally = chunk.last_line, tally

    def _rejected_ids(self, reason: Reason) -> pa.Array:
        query = select(quarantine.c.review_id).filter_by(
            import_id=self._key["import_id"], subject=REVIEWS.name, reason=reason.value
        )
        return pa.array([review_id for (review_id,) in self._database.query(query)], pa.int64()).drop_null()
