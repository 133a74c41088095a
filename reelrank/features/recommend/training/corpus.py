"""All that a run of training or evaluation reads: a bounded sample of users, and everyone's histories in Spark."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from reelrank.domain.votes import CODES, WITHDRAWN, Exclusion
from reelrank.features.recommend.fitting.data import Item, TrainingData
from reelrank.features.recommend.inputs.history import WATCHED, History
from reelrank.features.recommend.training.spark_data import EveryoneInSpark, packed
from reelrank.warehouse.master.master_data import MasterData
from reelrank.warehouse.spark.tables import define_snapshot

logger = logging.getLogger(__name__)

JOB = "train"
_SLICES = 1 << 20


class Corpus(NamedTuple):
    data: TrainingData
    source: dict[str, Any]


@contextmanager
def open_corpus(
    spark: SparkSession,
    master: MasterData,
    exclusions: Sequence[Exclusion],
    kinds: Mapping[str, str],
    most_movies: int,
    most_entries: int,
) -> Iterator[Corpus | None]:
    """None if nobody has rated or watched a movie of the catalogue. Call under the lock `JOB`."""
    with master.storage.scratch(JOB) as folder:
        logger.info("Reading the votes and watches")
        manifest, scale, _ = define_snapshot(spark, master, folder, exclusions=exclusions, kinds=kinds)
        # Ties among movies go by a hash, since ids often follow the year.
        movies = spark.table("movies").select(*Item._fields, sql.xxhash64("movie_id").alias("hash"))
        catalogue = movies.toArrow().sort_by("hash")
        movie_ids = catalogue["movie_id"].combine_chunks()
        events = spark.table("events").count()
        sample = _in_catalogue(seen(spark, most_entries / max(events, 1)).toArrow(), movie_ids)
        if not sample.num_rows:
            yield None
            return
        histories = packed(seen(spark), movie_ids).persist(StorageLevel.DISK_ONLY)  # only if a model asks for them
        try:
            data = TrainingData.of(
                list(map(Item, *(catalogue[name].to_pylist() for name in Item._fields))),
                sample["user"].to_numpy(),
                History.unsorted(sample["item"].to_numpy(), sample["version"].to_numpy(), scale),
                sample["version"].to_numpy() % CODES != WATCHED,
                EveryoneInSpark(histories, scale, events, f"{master.storage.uri}/{folder}/als"),
                most_movies,
            )
            del sample
            counts = {"users": int(data.users[-1]) + 1, "movies": data.known, "entries": data.entries.size}
            logger.info(
                "The sample has %s users, with %s votes and watches", f"{counts['users']:,}", f"{counts['entries']:,}"
            )
            offsets = {log: {str(part): end for part, end in ends.items()} for log, ends in manifest.archived.items()}
            yield Corpus(data, {"load": manifest.last_load, "offsets": offsets, **counts})
        finally:
            histories.unpersist()


def seen(spark: SparkSession, share: float = 1) -> DataFrame:
    """Of about that share of the users, the versions that `merge_versions` would give."""
    is_watch, version, user = sql.col("is_watch"), sql.col("mark"), sql.xxhash64("user_id")
    return (
        spark.table("winning_events")
        .where((version % CODES != WITHDRAWN) & (sql.pmod(user, _SLICES) < share * _SLICES))
        .groupBy("user_id", "movie_id")
        .agg(sql.coalesce(sql.max(sql.when(~is_watch, version)), sql.max(version) + WATCHED).alias("version"))
        .select(user.alias("user"), "movie_id", "version")
    )


def _in_catalogue(entries: pa.Table, movie_ids: pa.Array) -> pa.Table:
    items = pc.index_in(entries["movie_id"], movie_ids).cast(pa.int64())
    return entries.drop_columns("movie_id").append_column("item", items).drop_null()
