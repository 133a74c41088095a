"""The rows of an export, as DataFrames. Each has the `folder` of its kind, and times in milliseconds."""

from collections.abc import Mapping, Sequence
from itertools import chain

from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from reelrank.domain.scale import MICRO, Scale
from reelrank.domain.votes import CODES, WITHDRAWN
from reelrank.features.export.layout import DEFAULT_FOLDER, ITEM_FIELDS, MAX_UNNAMED_KINDS, MEASURES, OVERFLOW_FOLDER


def unnamed_kinds(events: DataFrame, names: Mapping[str, str]) -> list[str]:
    """The most used of those that are not in `names`."""
    counts = events.where(~events.kind.isin(*names)).groupBy("kind").count()
    return [row.kind for row in counts.orderBy(sql.desc("count"), "kind").limit(MAX_UNNAMED_KINDS).collect()]


def usage(marked_events: DataFrame, scale: Scale, folders: Mapping[str, str]) -> DataFrame:
    """The votes that count, and each user's latest watch of an item in each kind and show."""
    watched_as = sql.when(sql.col("is_watch"), sql.struct("kind", "show"))
    removed = sql.expr(
        f"max(if(mark % {CODES} = {WITHDRAWN}, mark, -1)) OVER (PARTITION BY user_id, movie_id, is_watch)"
    )
    latest = (
        marked_events.withColumn("removed", removed)
        .where("mark > removed")
        .groupBy("user_id", "movie_id", "is_watch", watched_as)
        .agg(sql.max(sql.struct("mark", "kind", "show")).alias("winner"))
        .select("user_id", "movie_id", "is_watch", "winner.*")
    )
    steps = latest.mark % CODES
    folder = sql.try_element_at(sql.create_map(*map(sql.lit, chain.from_iterable(folders.items()))), latest.kind)
    return latest.select(
        sql.when(latest.kind.isNull(), DEFAULT_FOLDER)
        .otherwise(sql.coalesce(folder, sql.lit(OVERFLOW_FOLDER)))
        .alias("folder"),
        "user_id",
        latest.movie_id.alias("item_id"),
        sql.expr(f"mark DIV {CODES}").alias("time"),
        sql.when(latest.is_watch, "watch").otherwise("rating").alias("type"),
        sql.when(~latest.is_watch, (steps * scale.step_micro + scale.minimum_micro) / MICRO).alias("rating"),
        "show",
    )


def users(used: DataFrame, columns: Sequence[str], profiles: DataFrame) -> DataFrame:
    """`profiles` has a row for each step that found a user. Of two that give a field, the later in `position` wins."""
    fields = profiles.groupBy("user_id").agg(
        sql.max("position"),
        *(
            sql.max_by(name, sql.when(profiles[name].isNotNull(), profiles.position)).alias(name)
            for name in profiles.columns
            if name not in ("user_id", "position")
        ),
    )
    return _measured(used, "user_id", columns).join(fields, "user_id", "left")


def items(used: DataFrame, columns: Sequence[str], movies: DataFrame, *, has_catalogue: bool) -> DataFrame:
    """An item is in each kind that it was used in. One of the catalogue that nobody has used is in the default."""
    described = movies.select(movies.movie_id.alias("item_id"), *ITEM_FIELDS).withColumn(
        "titles", sql.to_json("titles")
    )
    joined = _measured(used, "item_id", columns).join(described, "item_id", "full" if has_catalogue else "left")
    counts = {"ratings", "watches", "shows"} & {*columns}
    return joined.fillna({"folder": DEFAULT_FOLDER, **dict.fromkeys(counts, 0)}).withColumn(
        "title", sql.coalesce("title", "item_id")
    )


def _measured(used: DataFrame, key: str, columns: Sequence[str]) -> DataFrame:
    measures = [sql.expr(MEASURES[name]).alias(name) for name in columns if name in MEASURES]
    return used.groupBy("folder", key).agg(sql.count("*"), *measures)  # `agg` needs at least one
