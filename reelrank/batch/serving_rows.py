"""From the Hive tables to a generation's rows. Publishing writes them, and the audit compares them."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from reelrank.domain.events import Section
from reelrank.domain.scale import Scale
from reelrank.domain.scores import scores_of
from reelrank.serving.generation import Generation, TableName
from reelrank.serving.history import VERSION_BYTES, packed_rows
from reelrank.serving.rows import (
    ALL_GENRES,
    HISTOGRAM,
    MOVIE_STATE,
    Rows,
    add_catalogue_rows,
    add_ranking_row,
    add_timeline_rows,
    add_vote_rows,
    new_rows,
)
from reelrank.serving.timelines import timelines_of
from reelrank.warehouse.ordering import paired, ranked


def movies_with_counts(spark: SparkSession, scale: Scale) -> DataFrame:
    """A row for each movie that has fields, votes, or both. Python reads JSON much faster than Arrow's structs."""
    sums = ", ".join(f"sum(if(steps = {steps}, votes, 0))" for steps in range(scale.levels))
    counts = spark.table("rating_counts").groupBy("movie_id").agg(sql.expr(f"array({sums}) AS histogram"))
    states = spark.table("movie_states").selectExpr("movie_id", "to_json(struct(*)) AS state")
    return states.join(counts, "movie_id", "full").selectExpr("movie_id", "state", "to_json(histogram)")


def movie_rows(batches: Iterable[pa.RecordBatch], generation: Generation) -> Iterator[Rows]:
    """`batches` are parts of `movies_with_counts`."""
    for batch in batches:
        rows = new_rows()
        for movie_id, state, histogram in zip(*(column.to_pylist() for column in batch.columns), strict=True):
            if movie := MOVIE_STATE.decode(state) if state else None:
                add_catalogue_rows(rows, movie)
            scores = scores_of(votes := HISTOGRAM.decode(histogram or "[]"), generation.scale, generation.prior)
            add_vote_rows(rows, movie_id, movie, votes, scores)
            if scores and movie and movie.is_listed:
                for genre in ALL_GENRES, *movie.genres:
                    add_ranking_row(rows, genre, movie, scores)
        yield rows


def timeline_rows(counts: pa.Table) -> Rows:
    """`counts` has all the rows that `vote_counts` has of its movies, in any order."""
    rows = new_rows()
    if len(counts := counts.filter(pc.field("month").is_valid())):
        movie_ids, movies = ranked(counts["movie_id"])
        months, days = (counts[name].cast(pa.int32()).fill_null(-1).to_numpy() for name in ("month", "day"))
        order = np.argsort(paired(movies, np.maximum(months, days)), kind="stable")
        figures = (counts[name].to_numpy()[order] for name in ("votes", "total_steps"))
        timelines = timelines_of(movies[order], months[order], days[order], *figures)
        for movie_id, timeline in zip(movie_ids.to_pylist(), timelines, strict=True):
            add_timeline_rows(rows, movie_id, timeline)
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


def history_rows(batch: pa.RecordBatch) -> Rows:
    rows = new_rows()
    for pack in user_packs(batch):
        rows[TableName.HISTORY].update(packed_rows(*pack))
    return rows
