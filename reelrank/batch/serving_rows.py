"""From the Hive tables to a generation's rows. Publishing writes them, and the audit compares them."""

from collections.abc import Iterator

import msgspec
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from reelrank.domain.scale import Scale
from reelrank.serving.generation import Generation
from reelrank.serving.history import VERSION_BYTES, Section
from reelrank.serving.rows import ALL_GENRES, Movie, Rows, add_catalogue_rows, add_vote_rows, new_rows


def movies_with_counts(spark: SparkSession, scale: Scale) -> DataFrame:
    """A row for each movie that is in the catalogue, has votes, or both."""
    sums = ", ".join(f"sum(if(steps = {steps}, votes, 0))" for steps in range(scale.levels))
    counts = spark.table("rating_counts").groupBy("movie_id").agg(sql.expr(f"array({sums}) AS histogram"))
    return spark.table("movies").join(counts, "movie_id", "full")


def movie_rows(batch: pa.RecordBatch, generation: Generation) -> Rows:
    """`batch` is a part of `movies_with_counts`."""
    rows = new_rows()
    for fields in batch.to_pylist():
        movie = None if fields["title"] is None else msgspec.convert(fields, Movie)
        if movie:
            add_catalogue_rows(rows, movie)
        add_vote_rows(rows, fields["movie_id"], movie, fields["histogram"] or [], generation)
    return rows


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


def genres(spark: SparkSession) -> list[str]:
    found = spark.table("movies").select(sql.explode("genres")).distinct().collect()
    return sorted({genre for (genre,) in found} - {ALL_GENRES})
