"""An experiment's analysis: one outcome for each user, from the lists that they were really given."""

import logging
from collections.abc import Callable

from msgspec.structs import replace
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as sql

from reelrank.batch import hits
from reelrank.domain.settings import Settings
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.experiments.referee import Referee
from reelrank.experiments.state import Experiment, Users
from reelrank.experiments.statistics import analyse
from reelrank.features.recommend.impression_archive import archive_served, read_served

logger = logging.getLogger(__name__)


def update_experiment(
    settings: Settings, start_spark: hits.StartSpark, name: str, clock: Callable[[], int] = now_ms
) -> Experiment:
    """Checks its guards, analyses it if anything has changed, and acts on the result."""
    referee = Referee(settings, clock)
    experiment = referee.check(name)  # first, so that a broken canary does not wait for Spark
    if not (requests := sum(arm.count for arm in experiment.requests.values())):
        return experiment
    time_ms = clock()
    # A window that reaches past the end would mix in the lists of another model.
    span = experiment.started_ms, experiment.ended_ms or time_ms
    archive_served(settings)
    with hits.with_watches_archived(settings) as manifest:
        inputs = hits.digest(hits.narrowed(manifest, *span), requests)
        last = experiment.analysis
        if last and last.inputs == inputs and (last.next_judged_ms is None or last.next_judged_ms > span[1]):
            return experiment
        with start_spark() as spark:
            logger.info("Analysing %s", name)
            # A day to spare on each side, for a web host whose clock is a little off.
            lists = read_served(spark, settings, hits.day_of(span[0] - DAY_MS), hits.day_of(span[1] + DAY_MS))
            rows = _by_arm(lists, hits.read_watches(spark, settings, manifest, *span), experiment, span[1]).collect()
    analysis = analyse(experiment, {row.arm: Users(row.exposed, row.judged, row.with_hit) for row in rows}, time_ms)
    next_judged_ms = min((row.next_judged_ms for row in rows if row.next_judged_ms), default=None)
    return referee.check(name, replace(analysis, inputs=inputs, next_judged_ms=next_judged_ms))


def _by_arm(lists: DataFrame, watches: DataFrame, experiment: Experiment, as_of_ms: int) -> DataFrame:
    """Users count in the arm that they were assigned, even where a fallback served them."""
    exposures = lists.where(sql.col("experiment") == experiment.name).withColumn(
        "end_ms", sql.min("time_ms").over(Window.partitionBy("user_id")) + experiment.window_ms
    )
    with_hit = (
        hits.recommended_movies(exposures.where(sql.col("time_ms") < sql.col("end_ms")), watches)
        .groupBy("user_id")
        .agg(sql.bool_or("is_hit").alias("has_hit"))
    )
    is_judged = sql.col("end_ms") <= as_of_ms
    return (
        exposures.groupBy("user_id", "end_ms")
        .agg(sql.min_by("arm", "time_ms").alias("arm"))
        .join(with_hit, "user_id", "left")
        .groupBy("arm")
        .agg(
            sql.count("*").alias("exposed"),
            sql.count_if(is_judged).alias("judged"),
            sql.count_if(is_judged & sql.col("has_hit")).alias("with_hit"),
            sql.min(sql.when(~is_judged, sql.col("end_ms"))).alias("next_judged_ms"),
        )
    )
