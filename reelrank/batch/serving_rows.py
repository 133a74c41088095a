"""From the Hive tables to a generation's rows. Publishing writes them, and the audit compares them."""

from collections.abc import Iterable, Iterator

import msgspec
import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from reelrank.domain.events import Section
from reelrank.domain.movies import MovieState
from reelrank.domain.scale import Scale
from reelrank.serving.generation import Generation
from reelrank.serving.history import VERSION_BYTES
from reelrank.serving.rows import Rows, add_catalogue_rows, add_timeline_rows, add_vote_rows, new_rows
from reelrank.serving.timelines import Timeline
from reelrank.warehouse.ordering import paired


def movies_with_counts(spark: SparkSession, scale: Scale) -> DataFrame:
    """A row for each movie that has fields, votes, or both."""
    sums = ", ".join(f"sum(if(steps = {steps}, votes, 0))" for steps in range(scale.levels))
    counts = spark.table("rating_counts").groupBy("movie_id").agg(sql.expr(f"array({sums}) AS histogram"))
    return spark.table("movie_states").join(counts, "movie_id", "full")


def movie_rows(batches: Iterable[pa.RecordBatch], generation: Generation) -> Iterator[Rows]:
    """`batches` are parts of `movies_with_counts`."""
    for batch in batches:
        rows = new_rows()
        for fields in batch.to_pylist(maps_as_pydicts="strict"):
            is_known = fields["changed"] is not None
            movie = msgspec.convert(fields | {"title": fields["title"] or ""}, MovieState) if is_known else None
            if movie:
                add_catalogue_rows(rows, movie)
            add_vote_rows(rows, fields["movie_id"], movie, fields["histogram"] or [], generation)
        yield rows


def periods(spark: SparkSession) -> DataFrame:
    """A partition has all of a movie's, in any order. NumPy sorts them several times faster than Spark would."""
    columns = "unix_date(month) AS month", "coalesce(unix_date(day), -1) AS day", "int(votes)", "int(total_steps)"
    return (
        spark.table("vote_counts").where("month IS NOT NULL").selectExpr("movie_id", *columns).repartition("movie_id")
    )


def timeline_rows(batches: Iterable[pa.RecordBatch]) -> Iterator[Rows]:
    """`batches` are whole partitions of `periods`."""
    if not (held := list(filter(len, batches))):
        return
    movie_ids, *figures = pa.Table.from_batches(held).columns
    movies, cells = movie_ids.combine_chunks().dictionary_encode(), np.column_stack(figures)
    numbers = movies.indices.to_numpy()
    first_days = cells[:, :2].max(axis=1)
    in_order = cells[np.argsort(paired(numbers.astype(np.int64), first_days))]
    rows, ends = new_rows(), np.bincount(numbers).cumsum()
    for movie_id, own in zip(movies.dictionary.to_pylist(), np.split(in_order, ends[:-1]), strict=True):
        add_timeline_rows(rows, movie_id, Timeline.of(own))
    yield rows


def histories(spark: SparkSession) -> DataFrame:
    return spark.table("user_history").select(
        "user_id", "section", sql.array_join("movie_ids", "\n").cast("binary").alias("movie_lines"), "marks"
    )


def user_packs(batch: pa.RecordBatch) -> Iterator[tuple[str, Section, bytes, bytes]]:
    """The arguments of `packed_rows` for each row of a part of `histories`. No vote becomes a Python object."""
    versions = batch["marks"].values.to_numpy().astype("<i8", copy=False).tobytes()
    bounds = (batch["marks"].offsets.to_numpy().astype("int64") * VERSION_BYTES).tolist()
    users, sections, lines = (batch[name].to_pylist() for name in ("user_id", "section", "movie_lines"))
    for user_id, section, movie_lines, start, end in zip(users, sections, lines, bounds, bounds[1:], strict=False):
        yield user_id, section, movie_lines, versions[start:end]
