"""Stages a generation's rows in the store. The executors write them, so none passes through the driver."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain
from typing import NamedTuple, cast

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from reelrank.batch.counting import COUNTS, VOTES, count_votes, votes_by_movie
from reelrank.batch.serving_rows import history_rows, movie_rows, movies_with_counts, timeline_rows
from reelrank.batch.winners import EventFiles, Winners
from reelrank.domain.votes import Exclusion
from reelrank.serving.generation import Generation
from reelrank.serving.rows import Rows
from reelrank.serving.store import Store
from reelrank.system.memory import collect_garbage_rarely


class Rules(NamedTuple):
    """What changes which votes count, and for which movie."""

    exclusions: Sequence[Exclusion]
    aliases: Mapping[str, str]
    banned: Collection[str]


def stage_votes(
    spark: SparkSession, files: EventFiles, rules: Rules, first_day: int, folder: str, store: Store, generation_id: str
) -> None:
    """The users' histories and the movies' timelines. It also writes the files of `vote_counts` to `folder`."""

    def by_user(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for bucket in chain.from_iterable(batch["id"].to_pylist() for batch in batches):
            for events in files.pieces(bucket):
                if winners := Winners.of(events, rules.exclusions, rules.aliases):
                    _put(store, generation_id, [history_rows(winners.histories())])
                    yield votes_by_movie(winners, rules.banned)

    def by_movie(batches: Iterable[pa.RecordBatch]) -> None:
        if counts := count_votes(list(batches), first_day):
            _put(store, generation_id, [timeline_rows(counts)])
            # Named by its partition, so that a task which is run again replaces its file.
            files.storage.write_orc(f"{folder}/{cast(TaskContext, TaskContext.get()).partitionId()}.orc", counts)

    files.storage.write_orc(f"{folder}/schema.orc", COUNTS.empty_table())  # for a home without votes
    tasks = max(1, files.pieces_in_all)
    buckets = spark.range(files.buckets, numPartitions=files.buckets if tasks > 1 else 1)
    _for_each_partition(buckets.mapInArrow(by_user, from_arrow_schema(VOTES)).repartition(tasks, "movie_id"), by_movie)


def stage_movies(spark: SparkSession, store: Store, generation: Generation) -> None:
    movies = movies_with_counts(spark, generation.scale)
    _for_each_partition(movies, lambda batches: _put(store, generation.id, movie_rows(batches, generation)))


def _for_each_partition(frame: DataFrame, work: Callable[[Iterable[pa.RecordBatch]], None]) -> None:
    def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        work(batches)
        return iter(())

    frame.mapInArrow(run, "nothing boolean").collect()


def _put(store: Store, generation_id: str, parts: Iterable[Rows]) -> None:
    collect_garbage_rarely()
    with closing(store):
        for name, rows in chain.from_iterable(part.items() for part in parts):
            store.table(generation_id, name).put(rows)
