"""Recomputes the live generation from master data and the log, and compares every row.

The stream is never paused. The movies and users whose rows it changes while they are being read are left out.
"""

import hashlib
import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import reduce
from itertools import chain
from typing import NamedTuple

import msgspec
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from reelrank import hql
from reelrank.batch import serving_rows
from reelrank.batch.archive import add_records
from reelrank.batch.segments import numbered_segments
from reelrank.domain.errors import ReelrankError
from reelrank.domain.events import SECTIONS, Ban, Edit, Profile
from reelrank.domain.wording import counted
from reelrank.eventlog.base import EventLog, Offsets, distance, furthest
from reelrank.serving.schema import user_rows
from reelrank.serving.schema.generation import TableName, Tables, read_aliases, read_exclusions
from reelrank.serving.schema.movie_rows import MOVIE, RANKED_MOVIE, RANKING_TABLES
from reelrank.serving.schema.row_keys import key_parts
from reelrank.serving.schema.standings import STANDINGS_PREFIX
from reelrank.serving.store.base import Row
from reelrank.serving.write.redo import Quarantined, quarantine_row
from reelrank.serving.write.shard import Shard
from reelrank.serving.write.sharding import Sharding
from reelrank.serving.write.writer import LiveWriter
from reelrank.warehouse.master.loads import open_load
from reelrank.warehouse.master.manifest import UndoneLoad
from reelrank.warehouse.master.master_data import MasterData
from reelrank.warehouse.spark.session import in_background
from reelrank.warehouse.spark.tables import HiveTables, Rules

logger = logging.getLogger(__name__)

MAX_LISTED = 100

_BINARY = TableName.TIMELINES, TableName.BREAKDOWNS, TableName.STATE  # their rows are not for reading

_Snapshot = dict[TableName, dict[bytes, bytes]]
_Digests = dict[bytes, bytes]  # of each section of each user's history


class AuditReport(NamedTuple):
    generation: str
    rows_compared: int
    events_not_applied: int
    difference_count: int
    differences: list[str]  # the first `MAX_LISTED`


def audit(spark: SparkSession, master: MasterData, writer: LiveWriter, log: EventLog) -> AuditReport:
    """Call under the batch lock."""
    served = writer.live(log.extent().log_id)
    generation = served.generation
    unpublished = master.manifest().unpublished(generation.last_load, generation.built_ms)
    if undone := [load.id for load in unpublished if isinstance(load, UndoneLoad)]:
        raise ReelrankError(f"The store still serves load {undone[0]}, which was undone. Run `reelrank batch` first.")
    applied = served.progress().offsets
    for number in range(generation.shards):
        Shard(served, number).settle()
    unread = {TableName.HISTORY, TableName.STATE}
    snapshot = {name: dict(served[name].scan()) for name in set(TableName) - unread}
    snapshot[TableName.STATE] = dict(served[TableName.STATE].scan(STANDINGS_PREFIX))
    moved = _moved_since(applied, served, log)
    stored_histories = {owner: _digest(rows) for owner, rows in user_rows.scan_users(served[TableName.HISTORY])}
    moved_users = _moved_since(applied, served, log).user_ids
    applied_since = served.progress().offsets
    stored_movies = list(snapshot[TableName.MOVIES].values())
    snapshot = {
        name: {key: value for key, value in rows.items() if not moved.covers(name, key, value)}
        for name, rows in snapshot.items()
    }
    rows_compared = len(stored_histories) + sum(map(len, snapshot.values()))

    logger.info("Recomputing generation %s", generation.id)
    # The streamed events become a load that is never committed, so hql/ can be run unchanged.
    with open_load(master, "log") as tail, master.storage.scratch("audit") as scratch:
        add_records(tail, log, generation.archived.offsets, applied, generation.scale)
        loads = [load for load in tail.manifest.loads if load.number <= generation.last_load]
        rules, database = _rules_of(served), f"{master.hive_database}_audit"
        buckets, loads = tail.manifest.buckets, [*loads, tail.write()]
        tables = HiveTables(spark, master.storage, database, f"{scratch}/{{}}", buckets, loads, rules)
        given = {"site_average": pa.table({"mean_micro": [generation.prior.mean_micro]})}  # fixed for its life
        if master.erased.read().latest_ms() > generation.erased_ms:
            given["tag_counts"] = _tags_as_served(stored_movies)
        with in_background(spark, "movies", lambda: tables.compute(*hql.MOVIES, given=given)):
            tables.compute_segments()
            tables.compute(*hql.COUNTS)
        with in_background(spark, "histories", lambda: _expected_histories(spark)) as histories:
            tables.compute(*hql.RANKINGS, given=given)
            expected = _expected_rows(tables, served, tail.segment)
            still = ((name, row) for name, row in expected if not moved.covers(name, *row))
            differences = list(_row_differences(still, snapshot))
        differences += _history_differences(histories.result(), stored_histories, moved_users)

    if differences and master.unpurged_users():
        raise ReelrankError(
            "An erased user has left the store, but not yet master data. Audit again when that is done."
        )
    if unpublished:
        logger.info("Files ingested since the last batch are not served yet, and were left out.")
    if moved_users or moved.movie_ids:
        counts = len(moved.movie_ids), len(moved_users)
        logger.info("Left out %s and %s that the stream changed meanwhile.", *map(counted, counts, ("movie", "user")))
    lag = distance(applied_since, log.extent().end)
    return AuditReport(generation.id, rows_compared, lag, len(differences), differences[:MAX_LISTED])


class _Moved(NamedTuple):
    """What the stream has changed since it had applied these offsets."""

    applied: Offsets
    movie_ids: set[str]
    user_ids: set[str]

    def covers(self, name: TableName, key: bytes, value: bytes) -> bool:
        with suppress(msgspec.DecodeError, UnicodeDecodeError):  # a damaged row is for the comparison to report
            if name is TableName.QUARANTINE:
                record = msgspec.json.decode(value, type=Quarantined)
                return record.offset >= self.applied.get(record.partition, 0)
            if name is TableName.STATE:
                return key_parts(key)[1] in self.user_ids
            if self.movie_ids and name is TableName.LINKS:
                return msgspec.json.decode(value, type=str) in self.movie_ids
            if self.movie_ids:
                is_ranking = name in RANKING_TABLES.values()
                return (RANKED_MOVIE.decode(value).movie_id if is_ranking else key_parts(key)[-1]) in self.movie_ids
        return False


def _moved_since(applied: Offsets, served: Tables, log: EventLog) -> _Moved:
    """Up to the furthest that any shard has begun on."""
    end = reduce(furthest, (head.offsets for head in served.heads()), applied)
    moved, aliases = _Moved(applied, set(), set()), read_aliases(served)
    for event in log.decoded(applied, end, served.generation.scale):
        if isinstance(event, Ban | Profile):
            moved.movie_ids.update(user_rows.read_versions(served[TableName.HISTORY], event.user_id, "votes"))
        else:
            moved.movie_ids.update([event.movie_id, aliases.get(event.movie_id, event.movie_id)])
        if not isinstance(event, Edit):
            moved.user_ids.add(event.user_id)
    return moved


def _rules_of(served: Tables) -> Rules:
    built, changes = served.generation, (read_exclusions(served), read_aliases(served))
    return Rules(
        built.scale, built.last_load, built.kinds, *changes, built.prior.votes, built.first_day, built.segmenting
    )


def _tags_as_served(stored_movies: Iterable[bytes]) -> pa.Table:
    """An erased user's tags leave master data at once, and the store only with the next batch."""
    tags = [
        {"movie_id": movie.movie_id, "tag": one.tag, "users": one.count}
        for movie in map(MOVIE.decode, stored_movies)
        for one in movie.user_tags
    ]
    return pa.Table.from_pylist(tags, pa.schema({"movie_id": pa.string(), "tag": pa.string(), "users": pa.int64()}))


def _expected_rows(tables: HiveTables, served: Tables, tail_segment: str) -> Iterator[tuple[TableName, Row]]:
    levels, segments = served.generation.scale.levels, numbered_segments(tables)
    movies = (serving_rows.movie_rows(batch, levels) for batch in _batches(serving_rows.movies(tables.spark)))
    parts = serving_rows.vote_count_parts(tables.storage, tables.folders["vote_counts"])
    counts = (serving_rows.count_rows(tables.storage, part, segments, levels) for part in parts)
    standings = (
        serving_rows.shards_standing_rows(batch, Sharding.of(served), served.generation.segmenting)
        for batch in _batches(serving_rows.standings(tables.spark, tables.parameters))
    )
    for some_rows in chain(movies, counts, standings, [serving_rows.left_out_rows(tables.spark, levels)]):
        for name, rows in some_rows.items():
            yield from ((name, row) for row in rows.items())
    quarantine = tables.spark.table("quarantine")
    for row in quarantine.where(quarantine.segment == tail_segment).toLocalIterator():
        yield (
            TableName.QUARANTINE,
            quarantine_row(Quarantined(row.source, row.position, row.reason, row.detail, row.raw)),
        )


def _batches(frame: DataFrame | None) -> list[pa.RecordBatch]:
    return [] if frame is None else list(frame.toArrow().to_batches(max_chunksize=5000))


def _row_differences(expected: Iterable[tuple[TableName, Row]], snapshot: _Snapshot) -> Iterator[str]:
    for name, (key, value) in expected:
        if (stored := snapshot[name].pop(key, None)) is None:
            yield f"{name} {_shown(key)}: is missing"
        elif stored != value:
            problem = "differs" if name in _BINARY else f"{_shown(stored)} should be {_shown(value)}"
            yield f"{name} {_shown(key)}: {problem}"
    for name, left_over in snapshot.items():
        yield from (f"{name} {_shown(key)}: should not be there" for key in left_over)


def _expected_histories(spark: SparkSession) -> _Digests:
    digests = serving_rows.histories(spark).mapInArrow(_digest_partition, "owner binary, digest binary").toArrow()
    return dict(zip(digests["owner"].to_pylist(), digests["digest"].to_pylist(), strict=True))


def _history_differences(expected: _Digests, stored: _Digests, moved_on: set[str]) -> Iterator[str]:
    excused = {user_rows.owner_prefix(user_id, section) for user_id in moved_on for section in SECTIONS}
    for owner in sorted({owner for owner, _ in expected.items() ^ stored.items()} - excused):
        problem = "is missing" if owner not in stored else "differs" if owner in expected else "should not be there"
        yield f"{TableName.HISTORY} {_shown(owner)}: {problem}"


def _digest_partition(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        packs = serving_rows.user_packs(batch)
        digests = {user_rows.owner_prefix(*pack[:2]): _digest(user_rows.packed_rows(*pack)) for pack in packs}
        yield pa.record_batch({"owner": list(digests), "digest": list(digests.values())})


def _digest(rows: Iterable[Row]) -> bytes:
    """Of the versions that the rows hold, however they are split between packs and live rows."""
    try:
        versions = user_rows.merge_rows(rows)
    except user_rows.DAMAGED_ROW:
        return b"unreadable"
    return hashlib.blake2b(msgspec.msgpack.encode(versions, order="sorted"), digest_size=12).digest()


def _shown(stored: bytes) -> str:
    return stored[:300].decode(errors="backslashreplace")
