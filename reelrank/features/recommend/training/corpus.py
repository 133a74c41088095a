"""All that a run of training or evaluation reads: the whole data, its past, and the cases that were held out."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from reelrank.domain.votes import Exclusion
from reelrank.features.recommend.fitting.data import Case, Item, TrainingData
from reelrank.features.recommend.training.histories import most_seen, packed, seen_by_user, unpack
from reelrank.features.recommend.training.spark_data import SparkData
from reelrank.warehouse.master import MasterData
from reelrank.warehouse.tables import Snapshot, define_snapshot

logger = logging.getLogger(__name__)

JOB = "train"
MAX_CASES = 6000
_MIN_CASE_ENTRIES = 3


class Corpus(NamedTuple):
    whole: TrainingData
    past: TrainingData
    cases: list[Case]
    source: dict[str, Any]


@contextmanager
def open_corpus(
    spark: SparkSession, master: MasterData, exclusions: Sequence[Exclusion], kinds: Mapping[str, str], most_movies: int
) -> Iterator[Corpus | None]:
    """None if nobody has rated or watched a movie of the catalogue. Call under the lock `JOB`."""
    with ExitStack() as cleanup:

        def kept(frame: DataFrame) -> DataFrame:
            cleanup.callback(frame.unpersist)
            return frame.persist(StorageLevel.DISK_ONLY)

        storage = master.storage
        folder = cleanup.enter_context(storage.scratch(JOB))
        logger.info("Reading the votes and watches")
        snapshot = define_snapshot(spark, master, folder, exclusions=exclusions, kinds=kinds)
        seen = kept(seen_by_user(spark))
        items = most_seen(seen, spark.table("movies"), most_movies)
        yield _corpus(kept(packed(seen, items)), items, snapshot, f"{storage.uri}/{folder}/als") if items else None


def _corpus(histories: DataFrame, items: list[Item], snapshot: Snapshot, scratch_uri: str) -> Corpus:
    scale, manifest = snapshot.scale, snapshot.manifest
    [(users, entries)] = histories.agg(sql.count("*"), sql.sum("size")).collect()
    logger.info("%s users have seen %s movies %s times", *(f"{count:,}" for count in (users, len(items), entries)))
    is_long = sql.col("size") >= _MIN_CASE_ENTRIES
    rows = histories.orderBy(~is_long, "user").limit(MAX_CASES).collect()  # `user` is a hash, so this is a sample
    sample = [unpack(row["items"], row["marks"], scale) for row in rows]
    splits = [history.split() for history in sample if history.size >= _MIN_CASE_ENTRIES]
    cases = [Case(past, newest.items[newest.is_liked]) for past, newest in splits if newest.is_liked.any()]
    times_ms = np.sort(np.concatenate([history.times_ms for history in sample]))
    is_split = is_long & (sql.col("user") <= max(row["user"] for row in rows[: len(splits) or 1]))
    whole, past = (
        SparkData(histories.withColumn("is_split", flag), scale, entries, items, times_ms, scratch_uri)
        for flag in (sql.lit(False), is_split)
    )
    offsets = {log: {str(part): offset for part, offset in ends.items()} for log, ends in manifest.archived.items()}
    counts = {"users": users, "movies": len(items), "entries": entries}
    return Corpus(whole, past, cases, {"load": manifest.last_load, "offsets": offsets, **counts})
