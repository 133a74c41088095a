"""The Spark jobs that join impressions with watches: a day's hit rate, and an experiment's analysis."""

import logging
from datetime import date

from msgspec.structs import replace
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as sql

from reelrank.domain.times import DAY_MS, day_of, now_ms
from reelrank.features.experiments.measure import hits
from reelrank.features.experiments.measure.hit_rates import HitRate, store_hit_rates, stored_hit_rates
from reelrank.features.experiments.measure.statistics import analyse
from reelrank.features.experiments.parts import open_evaluator
from reelrank.features.experiments.plan.state import Experiment, Users
from reelrank.features.recommend.impressions.archive import start_of
from reelrank.features.recommend.parts import open_archive
from reelrank.runtime import Runtime

logger = logging.getLogger(__name__)

RECENT_DAYS = 30  # for this long after its window, a day still takes in watches that arrive late


def window_end_ms(day: date, delta: int) -> int:
    """Midnight, UTC, after the last of the `delta` days that follow `day`."""
    return start_of(day) + (delta + 1) * DAY_MS


def update_hit_rates(runtime: Runtime, delta: int, only: date | None = None) -> dict[date, list[HitRate]]:
    """The rates of one day, or else of every recent day with impressions. Spark starts only if one is stale."""
    as_of_ms = now_ms()  # taken first: a window is complete only if it closed before the logs were read
    archive, database = open_archive(runtime), runtime.database
    counts = {
        day: count
        for day, count in archive.days().items()
        if (day == only if only else window_end_ms(day, delta) > as_of_ms - RECENT_DAYS * DAY_MS)
    }
    if not counts:
        return {only: stored_hit_rates(database, delta, only, only)} if only else {}
    with hits.with_watches_archived(runtime.master, runtime.log) as manifest:
        inputs = {}
        for day, count in counts.items():
            end_ms = window_end_ms(day, delta)
            inputs[day] = hits.digest(hits.narrowed(manifest, start_of(day), end_ms), count, end_ms <= as_of_ms)
        current = {(rate.day, rate.inputs) for rate in stored_hit_rates(database, delta, min(counts), max(counts))}
        if stale := [day for day in counts if (str(day), inputs[day]) not in current]:
            first, last = min(stale), max(stale)
            with runtime.spark(hits.JOB) as spark:
                logger.info("Joining the lists of %s with watches", first if first == last else f"{first} to {last}")
                span = start_of(first), window_end_ms(last, delta)
                watches = hits.read_watches(spark, runtime.master, manifest, *span)
                rows = _by_day_and_model(archive.read(spark, first, last), watches, delta).collect()
            rates = []
            for totals in (row.asDict() for row in rows):
                if (day := day_of(totals.pop("day_ms"))) in stale:
                    is_over = window_end_ms(day, delta) <= as_of_ms
                    rates.append(HitRate(str(day), delta, complete=is_over, inputs=inputs[day], **totals))
            store_hit_rates(database, delta, stale, rates)
    return {day: stored_hit_rates(database, delta, day, day) for day in counts}


def _by_day_and_model(impressions: DataFrame, watches: DataFrame, delta: int) -> DataFrame:
    day_ms = sql.col("time_ms") - sql.col("time_ms") % DAY_MS
    windowed = impressions.withColumns({"day_ms": day_ms, "end_ms": day_ms + (delta + 1) * DAY_MS})
    return (
        hits.recommended_movies(windowed, watches, "day_ms", "model")
        .groupBy("day_ms", "model", "user_id")
        .agg(sql.count("*").alias("recommended"), sql.count_if("is_hit").alias("watched"))
        .groupBy("day_ms", "model")
        .agg(
            sql.count("*").alias("users"),
            sql.count_if(sql.col("watched") > 0).alias("users_with_hit"),
            sql.sum("recommended").alias("recommended"),
            sql.sum("watched").alias("watched"),
        )
    )


def update_experiment(runtime: Runtime, name: str) -> Experiment:
    """Checks its guards, analyses it if anything has changed, and acts on the result."""
    evaluator = open_evaluator(runtime)
    time_ms = now_ms()  # before the check, so that an analysis that is dated after a stop has seen it
    experiment = evaluator.check(name)  # first, so that a broken canary does not wait for Spark
    if experiment.is_settled or not (requests := sum(arm.count for arm in experiment.requests.values())):
        return experiment
    # A window that reaches past the end would mix in the impressions of another model.
    span = experiment.started_ms, experiment.ended_ms or time_ms
    archive = open_archive(runtime)
    with hits.with_watches_archived(runtime.master, runtime.log) as manifest:
        inputs = hits.digest(hits.narrowed(manifest, *span), requests)
        last = experiment.analysis
        is_final = experiment.needs_final_analysis
        if last and last.inputs == inputs:
            if last.next_judged_ms is None and is_final:
                return evaluator.check(name, replace(last, time_ms=time_ms))
            if (last.next_judged_ms is None or last.next_judged_ms > span[1]) and not is_final:
                return experiment
        with runtime.spark(hits.JOB) as spark:
            logger.info("Analysing %s", name)
            # A day to spare on each side, for a web host whose clock is a little off.
            impressions = archive.read(spark, day_of(span[0] - DAY_MS), day_of(span[1] + DAY_MS))
            watches = hits.read_watches(spark, runtime.master, manifest, *span)
            rows = _by_arm(impressions, watches, experiment, span[1]).collect()
    analysis = analyse(experiment, {row.arm: Users(row.exposed, row.judged, row.with_hit) for row in rows}, time_ms)
    next_judged_ms = min((row.next_judged_ms for row in rows if row.next_judged_ms), default=None)
    return evaluator.check(name, replace(analysis, inputs=inputs, next_judged_ms=next_judged_ms))


def _by_arm(impressions: DataFrame, watches: DataFrame, experiment: Experiment, as_of_ms: int) -> DataFrame:
    """Users count in the arm that they were assigned, even where a fallback served them.

    A stop cuts every open window short. That is fair, since when a user came has nothing to do with their arm.
    """
    end_ms = sql.min("time_ms").over(Window.partitionBy("user_id")) + experiment.window_ms
    exposures = impressions.where(sql.col("experiment") == experiment.name)
    if experiment.status == "stopped":
        exposures, end_ms = exposures.where(sql.col("time_ms") < as_of_ms), sql.least(end_ms, sql.lit(as_of_ms))
    exposures = exposures.withColumn("end_ms", end_ms)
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
