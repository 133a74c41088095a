"""From the Hive tables to a generation's rows. Publishing writes them, and the audit compares them."""

from collections.abc import Iterator

import msgspec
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


def movies_with_counts(spark: SparkSession, scale: Scale) -> DataFrame:
    """A row for each movie that has fields, votes, or both."""
    sums = ", ".join(f"sum(if(steps = {steps}, votes, 0))" for steps in range(scale.levels))
    period = "array(unix_date(month), coalesce(unix_date(day), -1), votes, total_steps)"
    periods = f"flatten(sort_array(collect_list({period}) FILTER (WHERE month IS NOT NULL))) AS periods"
    counts = (
        spark.table("vote_counts").groupBy("movie_id").agg(sql.expr(f"array({sums}) AS histogram"), sql.expr(periods))
    )
    return spark.table("movie_states").join(counts, "movie_id", "full")


def movie_rows(batch: pa.RecordBatch, generation: Generation) -> Rows:
    """`batch` is a part of `movies_with_counts`."""
    rows = new_rows()
    for fields, periods in zip(
        batch.drop_columns("periods").to_pylist(maps_as_pydicts="strict"), batch["periods"], strict=True
    ):
        if periods.is_valid and generation.first_day is not None:
            add_timeline_rows(rows, fields["movie_id"], Timeline.of(periods.values.to_numpy().reshape(-1, 4)))
        is_known = fields["changed"] is not None
        movie = msgspec.convert(fields | {"title": fields["title"] or ""}, MovieState) if is_known else None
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
