"""Recomputes the live generation from master data and the log, and compares every row.

The stream is paused only while the rows that it changes in place are read. User history is compared
afterwards, leaving out the users who have sent events since.
"""

import hashlib
import logging
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
import pyarrow as pa
from pyspark.sql import SparkSession

from reelrank.batch.archive import add_records
from reelrank.batch.serving_rows import genres, histories, movie_rows, movies_with_counts, user_packs
from reelrank.domain.errors import ReelrankError
from reelrank.eventlog.base import EventLog, distance
from reelrank.serving import history
from reelrank.serving.generation import Generation, TableName, read_exclusions
from reelrank.serving.redo import Quarantined, quarantine_row
from reelrank.serving.store import Row
from reelrank.serving.writer import LiveWriter
from reelrank.warehouse import tables as hive
from reelrank.warehouse.loads import open_load
from reelrank.warehouse.manifest import UndoneLoad
from reelrank.warehouse.master import MasterData

logger = logging.getLogger(__name__)

MAX_LISTED = 100

_SCRATCH_FOLDER = "audit"
_Snapshot = dict[TableName, dict[bytes, bytes]]


class AuditReport(NamedTuple):
    generation: str
    rows_compared: int
    events_not_applied: int
    difference_count: int
    differences: list[str]  # the first `MAX_LISTED`


def audit(spark: SparkSession, master: MasterData, writer: LiveWriter, log: EventLog) -> AuditReport:
    """Call under the batch lock."""
    log_id = log.extent().log_id
    with writer.locked(log_id) as live:
        served, applied, generation = live.tables, live.progress.offsets, live.tables.generation
        snapshot = {name: dict(served[name].scan()) for name in set(TableName) - {TableName.HISTORY, TableName.STATE}}
    unpublished = master.manifest().unpublished(generation.last_load, generation.built_ms)
    if undone := [load.id for load in unpublished if isinstance(load, UndoneLoad)]:
        raise ReelrankError(f"The store still serves load {undone[0]}, which was undone. Run `reelrank batch` first.")
    stored_histories = {owner: _digest(rows) for owner, rows in history.scan_users(served[TableName.HISTORY])}
    with writer.locked(log_id) as live:
        applied_since = live.progress.offsets
    moved_on = {event.user_id for event in log.events(applied, applied_since, generation.scale)}
    rows_compared = len(stored_histories) + sum(map(len, snapshot.values()))

    logger.info("Recomputing generation %s", generation.id)
    # The streamed events become a load that is never committed, so the batch views can be run unchanged.
    with open_load(master, "log") as tail:
        add_records(tail, log, generation.archived.offsets, applied, generation.scale)
        loads = [load for load in tail.manifest.loads if load.number <= generation.last_load]
        hive.use_without_tables(spark, f"{master.database}_audit")
        hive.define_master_tables(spark, master.storage, tail.manifest.buckets, [*loads, tail.write()])
        parameters = hive.view_parameters(
            generation.scale, generation.prior_votes, generation.kinds, loads, has_catalogue=hive.has_catalogue(spark)
        )
        try:
            hive.compute_derived_tables(spark, master.storage, _SCRATCH_FOLDER, parameters, read_exclusions(served))
            differences = [
                *_row_differences(_expected_rows(spark, generation, tail.segment), snapshot),
                *_history_differences(spark, stored_histories, moved_on),
            ]
            if (expected := genres(spark)) != generation.genres:
                differences.append(f"genres: {generation.genres} should be {expected}")
        finally:
            master.storage.delete_folder(_SCRATCH_FOLDER)

    if unpublished:
        logger.info("Files ingested since the last batch are not served yet, and were left out.")
    lag = distance(applied_since, log.extent().end)
    return AuditReport(generation.id, rows_compared, lag, len(differences), differences[:MAX_LISTED])


def _expected_rows(spark: SparkSession, generation: Generation, tail_segment: str) -> Iterator[tuple[TableName, Row]]:
    for batch in movies_with_counts(spark, generation.scale).toArrow().to_batches(max_chunksize=5000):
        for name, rows in movie_rows(batch, generation).items():
            yield from ((name, row) for row in rows.items())
    quarantine = spark.table("quarantine")
    for row in quarantine.where(quarantine.segment == tail_segment).toLocalIterator():
        yield (
            TableName.QUARANTINE,
            quarantine_row(Quarantined(row.source, row.position, row.reason, row.detail, row.raw)),
        )


def _row_differences(expected: Iterable[tuple[TableName, Row]], snapshot: _Snapshot) -> Iterator[str]:
    for name, (key, value) in expected:
        if (stored := snapshot[name].pop(key, None)) is None:
            yield f"{name} {_shown(key)}: is missing"
        elif stored != value:
            yield f"{name} {_shown(key)}: {_shown(stored)} should be {_shown(value)}"
    for name, left_over in snapshot.items():
        yield from (f"{name} {_shown(key)}: should not be there" for key in left_over)


def _history_differences(spark: SparkSession, stored: dict[bytes, bytes], moved_on: set[str]) -> Iterator[str]:
    digests = histories(spark).mapInArrow(_digest_partition, "owner binary, digest binary").toArrow()
    expected = dict(zip(digests["owner"].to_pylist(), digests["digest"].to_pylist(), strict=True))
    excused = {history.owner_prefix(user_id, section) for user_id in moved_on for section in history.SECTIONS}
    for owner in sorted({owner for owner, _ in expected.items() ^ stored.items()} - excused):
        problem = "is missing" if owner not in stored else "differs" if owner in expected else "should not be there"
        yield f"{TableName.HISTORY} {_shown(owner)}: {problem}"


def _digest_partition(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        digests = {history.owner_prefix(*pack[:2]): _digest(history.packed_rows(*pack)) for pack in user_packs(batch)}
        yield pa.record_batch({"owner": list(digests), "digest": list(digests.values())})


def _digest(rows: Iterable[Row]) -> bytes:
    """Of the versions that the rows hold, however they are split between packs and live rows."""
    try:
        versions = history.merge_rows(rows)
    except history.DAMAGED_ROW:
        return b"unreadable"
    return hashlib.blake2b(msgspec.msgpack.encode(versions, order="sorted"), digest_size=12).digest()


def _shown(stored: bytes) -> str:
    return stored[:300].decode(errors="backslashreplace")
