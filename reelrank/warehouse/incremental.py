"""Lets a batch build on the tables of the one before it, when a little has been added and nothing else has changed."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from pyspark.sql import SparkSession

from reelrank import hql
from reelrank.domain.votes import Exclusion
from reelrank.system.files import write_atomically
from reelrank.warehouse.manifest import Load, rows_read
from reelrank.warehouse.master import MasterData
from reelrank.warehouse.tables import DERIVED_FOLDER, compute_derived_tables

logger = logging.getLogger(__name__)

MOST_NEW_SHARE = 0.1  # of the rows; beyond it, finding what they replace costs as much as counting all again

_COUNTS, _MOVIES = f"{DERIVED_FOLDER}/rating_counts", f"{DERIVED_FOLDER}/movies"
_EARLIER_COUNTS = f"{DERIVED_FOLDER}/earlier_counts"


class _Note(msgspec.Struct):
    last_load: int
    fingerprint: str


@dataclass(frozen=True)
class BatchInputs:
    """All that the derived tables are computed from."""

    master: MasterData
    loads: Sequence[Load]
    parameters: hql.Parameters
    exclusions: Sequence[Exclusion]

    def note_as_computed(self) -> None:
        last_load = int(self.parameters["last_load"])
        write_atomically(self._note, msgspec.json.encode(_Note(last_load, self._fingerprint(last_load))))

    def take_counted_load(self) -> int | None:
        """The last load in the stored tables, if they can be built on. Only once, so a failed batch is not."""
        try:
            note = msgspec.json.decode(self._note.read_bytes(), type=_Note)
        except (FileNotFoundError, msgspec.DecodeError):
            return None
        self._note.unlink()
        is_little = rows_read(self.loads_after(note.last_load)) <= MOST_NEW_SHARE * rows_read(self.loads)
        return note.last_load if is_little and note.fingerprint == self._fingerprint(note.last_load) else None

    def loads_after(self, number: int) -> list[Load]:
        return [load for load in self.loads if load.number > number]

    @property
    def _note(self) -> Path:
        return self.master.home.hive / "computed.json"

    def _fingerprint(self, last_load: int) -> str:
        """Of the tables' files, and of all that they depend on apart from later loads."""
        facts = [
            [(load.number, load.id) for load in self.loads if load.number <= last_load],
            {name: value for name, value in self.parameters.items() if name not in ("last_load", "sources")},
            sorted(self.exclusions),
            self.master.home.erased.read(afresh=True).latest_ms(),
            [hql.text(name) for name in hql.DERIVED],
            [self.master.storage.file_sizes(folder) for folder in (_COUNTS, _MOVIES)],
        ]
        return hashlib.sha256(msgspec.json.encode(facts, order="sorted")).hexdigest()


def compute_batch_tables(spark: SparkSession, inputs: BatchInputs, *, full: bool) -> hql.Parameters:
    """`compute_derived_tables`, with the same result. Call under the batch lock."""
    storage, counted_load = inputs.master.storage, inputs.take_counted_load()
    if full or counted_load is None:
        logger.info("Computing the Hive tables")
        used = compute_derived_tables(spark, storage, DERIVED_FOLDER, inputs.parameters, inputs.exclusions)
    else:
        later = inputs.loads_after(counted_load)
        logger.info("Updating the Hive tables with %s new rows", f"{rows_read(later):,}")
        storage.move_files(_COUNTS, _EARLIER_COUNTS)
        spark.read.orc(f"{storage.uri}/{_EARLIER_COUNTS}").createOrReplaceTempView("earlier_counts")
        used = compute_derived_tables(
            spark,
            storage,
            DERIVED_FOLDER,
            inputs.parameters | {"counted_load": counted_load},
            inputs.exclusions,
            kept=[] if _may_change_movies(spark, inputs.parameters, later) else ["movies"],
            updated=["rating_counts"],
        )
        spark.catalog.dropTempView("earlier_counts")
    storage.delete_folder(_EARLIER_COUNTS)
    inputs.note_as_computed()
    return used


def _may_change_movies(spark: SparkSession, parameters: hql.Parameters, later: Sequence[Load]) -> bool:
    """See hql/movies.hql: events give genres by their kind, and the movies themselves in a home without a catalogue."""
    if not parameters["has_catalogue"] or any("catalogue" in load.files for load in later):
        return True
    events = spark.table("events")
    return not events.where(events.segment.isin([load.segment for load in later]) & events.kind.isNotNull()).isEmpty()
