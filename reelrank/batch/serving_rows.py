"""Encodes what the Hive tables hold as a generation's rows. Publishing writes them, and the audit compares them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from reelrank import hql
from reelrank.domain.events import Section
from reelrank.domain.movies import MovieState
from reelrank.domain.scale import MICRO
from reelrank.domain.scores import Scores
from reelrank.domain.standing import BANNED, EXCLUDED, Segment, Segmenting, Standing
from reelrank.serving.schema.breakdowns import breakdown_rows
from reelrank.serving.schema.generation import TableName
from reelrank.serving.schema.movie_rows import (
    Rows,
    add_catalogue_rows,
    add_ranking_keys,
    add_vote_rows,
    key_scores,
    new_rows,
)
from reelrank.serving.schema.standings import as_kept_by, standing_rows
from reelrank.serving.schema.timelines import timelines_of
from reelrank.serving.schema.user_rows import VERSION_BYTES, packed_rows
from reelrank.serving.write.sharding import Sharding
from reelrank.warehouse.master.event_order import paired, ranked
from reelrank.warehouse.master.storage import Storage

# Python reads JSON much faster than Arrow's structs.
_MOVIES = """
    SELECT to_json(struct(movie_id, state, scored, rankings))
    FROM (
        SELECT movie_id, struct(*) AS state
        FROM (SELECT * EXCEPT (attributes), parse_json(attributes) AS attributes FROM movie_states)
    )
    FULL JOIN (SELECT movie_id, struct(votes, average, weighted, votes_by_steps) AS scored FROM movie_scores)
        USING (movie_id)
    LEFT JOIN (
        SELECT movie_id, collect_list(struct(votes, average, weighted, genre)) AS rankings
        FROM rankings
        GROUP BY movie_id
    ) USING (movie_id)
"""

# Each part of a standing, by the parameter that says whether anybody has one.
_STANDINGS = {
    "has_bans": "SELECT user_id, mark AS ban FROM latest_bans",
    "has_profiles": """
        SELECT user_id, map_from_entries(collect_list(struct(field, array(string(stamp), value)))) AS fields
        FROM profile_fields
        GROUP BY user_id
    """,
    "has_exclusions": """
        SELECT user_id, map_from_entries(collect_list(struct(movie_id, mark))) AS excluded
        FROM excluded_ratings
        GROUP BY user_id
    """,
}


class _Scored(msgspec.Struct):
    """A row of `movie_scores`, or of `rankings`."""

    votes: int
    average: float
    weighted: float
    votes_by_steps: dict[int, int] = {}
    genre: str = ""

    @property
    def scores(self) -> Scores:
        return Scores(self.votes, round(self.average * MICRO), round(self.weighted * MICRO))


class _Movie(msgspec.Struct):
    movie_id: str
    state: MovieState | None = None
    scored: _Scored | None = None
    rankings: list[_Scored] = []


_MOVIE = msgspec.json.Decoder(_Movie)
_STANDING = msgspec.json.Decoder(Standing, strict=False)  # a stamp comes as text


def movies(spark: SparkSession) -> DataFrame:
    """A row for each movie that has fields, votes, or both."""
    return spark.sql(_MOVIES)


def movie_rows(batch: pa.RecordBatch, levels: int) -> Rows:
    """Of a part of `movies`. `levels` is how many ratings the scale has."""
    rows = new_rows()
    for movie in map(_MOVIE.decode, batch.column(0).to_pylist()):
        if scored := movie.scored:
            histogram = [scored.votes_by_steps.get(steps, 0) for steps in range(levels)]
            add_vote_rows(rows, movie.movie_id, movie.state, histogram, scored.scores)
        if movie.state:
            add_catalogue_rows(rows, movie.state)
            for ranking in movie.rankings:
                add_ranking_keys(rows, [ranking.genre], movie.state, key_scores(ranking.scores))
    return rows


def vote_count_parts(storage: Storage, folder: str) -> list[list[str]]:
    """The files of `vote_counts`, by the task that wrote them. Arrow reads them several times faster than Spark."""
    parts = defaultdict(list)
    for path in storage.orc_files(folder):
        parts[path.rpartition("/part-")[2].partition("-")[0]].append(path)
    return list(parts.values())


def count_rows(storage: Storage, part: Sequence[str], segments: Mapping[int, Segment], levels: int) -> Rows:
    """The timelines and the breakdowns of one of `vote_count_parts`, which has all the counts of its movies."""
    counts = pa.concat_tables(map(storage.read_orc, part))
    rows, by_segment = _timeline_rows(counts), counts.filter(counts["segment_id"].is_valid())
    return _with_breakdowns(rows, by_segment, "segment_id", segments, levels)


def left_out_rows(spark: SparkSession, levels: int) -> Rows:
    reasons = {reason: (field, reason) for field, reason in (BANNED, EXCLUDED)}
    return _with_breakdowns(new_rows(), spark.table("left_out_counts").toArrow(), "reason", reasons, levels)


def _with_breakdowns(rows: Rows, counts: pa.Table, by: str, segments: Mapping[Any, Segment], levels: int) -> Rows:
    """`segments` has the one that each value of the column `by` stands for, in their order."""
    if len(counts):
        movie_ids, movies = ranked(counts["movie_id"])
        numbers = pc.index_in(counts[by], pa.array(segments, counts[by].type))
        columns = (column.to_numpy() for column in (numbers, counts["steps"], counts["votes"]))
        rows[TableName.BREAKDOWNS] = breakdown_rows(
            movie_ids.to_pylist(), [*segments.values()], levels, movies, *columns
        )
    return rows


def _timeline_rows(counts: pa.Table) -> Rows:
    rows = new_rows()
    if len(counts := counts.filter(counts["month"].is_valid())):
        movie_ids, movies = ranked(counts["movie_id"])
        months, days = (counts[name].cast(pa.int32()).fill_null(-1).to_numpy() for name in ("month", "day"))
        order = np.argsort(paired(movies, np.maximum(months, days)))
        figures = (counts[name].to_numpy()[order] for name in ("votes", "total_steps"))
        timelines = timelines_of(movies[order], months[order], days[order], *figures)
        for movie_id, timeline in zip(movie_ids.to_pylist(), timelines, strict=True):
            rows[TableName.TIMELINES].update({key: row for key, row in timeline.rows(movie_id).items() if row})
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


def standings(spark: SparkSession, parameters: hql.Parameters) -> DataFrame | None:
    """A row for each user who has a ban, a profile or an excluded rating. None if nobody does."""
    if not (parts := [spark.sql(query) for name, query in _STANDINGS.items() if parameters[name]]):
        return None
    joined = reduce(lambda first, second: first.join(second, "user_id", "full"), parts)
    return joined.select("user_id", sql.to_json(sql.struct(*joined.columns[1:])))


def shards_standing_rows(batch: pa.RecordBatch, sharding: Sharding, segmenting: Segmenting) -> Rows:
    """Every shard's copy of a part of `standings`."""
    whole, rows = dict(zip(batch[0].to_pylist(), map(_STANDING.decode, batch[1].to_pylist()), strict=True)), new_rows()
    for shard in range(sharding.shards):
        copies = {user_id: as_kept_by(shard, standing, segmenting) for user_id, standing in whole.items()}
        for user_id in (user_id for user_id, standing in whole.items() if standing.excluded):
            own = {key: version for key, version in whole[user_id].excluded.items() if sharding.of_movie(key) == shard}
            copies[user_id] = replace(copies[user_id], excluded=own)
        rows[TableName.STATE].update({key: row for key, row in standing_rows(copies, shard).items() if row})
    return rows
