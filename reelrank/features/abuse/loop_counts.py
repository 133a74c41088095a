"""The daily counts that the feedback-loop detectors read. The driver gets at most a row for each movie and day."""

import logging

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from reelrank.domain.times import DAY_MS
from reelrank.domain.votes import CODES, WITHDRAWN
from reelrank.features.abuse.anomalies import Anomaly, Namer
from reelrank.features.abuse.loops import MIN_DAILY_USERS, MIN_UPTAKE, Day, MovieDays, following_exposure, narrowings
from reelrank.features.abuse.settings import DetectionSettings
from reelrank.features.recommend.impressions.archive import ImpressionArchive

logger = logging.getLogger(__name__)

MAX_MOVIES = 10  # one loop moves many movies, and its clearest cases are enough to see it

_LEAD_MS = 2 * DAY_MS  # how long after an impression a watch or rating is put down to it
_DAY = f"time_ms DIV {DAY_MS}"


def feedback_loops(
    winning_events: DataFrame, archive: ImpressionArchive, settings: DetectionSettings, name: Namer
) -> list[Anomaly]:
    busy = [day for day, count in archive.days().items() if count >= MIN_DAILY_USERS][-settings.loop_days :]
    if not busy:
        return []
    # Popularity that stood in for a failed model is an outage, which has alarms of its own.
    impressions = archive.read(winning_events.sparkSession, busy[0], busy[-1]).where("NOT fallback")
    exposures = (
        impressions.select("user_id", "time_ms", sql.explode("movie_ids").alias("movie_id"))
        .groupBy("user_id", "movie_id", sql.expr(_DAY).alias("day"))
        .agg(sql.min("time_ms").alias("shown_ms"))
        .persist()
    )
    try:
        shown = exposures.groupBy("movie_id", "day").agg(sql.count("*").alias("exposures"))
        if not (days := _days(impressions, shown)):
            return []
        movies = _movie_days(shown, _uptake(winning_events, exposures, days), days)
    finally:
        exposures.unpersist()
    judged = (following_exposure(movie_id, days, movie, name) for movie_id, movie in movies.items())
    following = sorted(filter(None, judged), key=lambda anomaly: (-anomaly.evidence["z"], anomaly.movie_id))
    if len(following) > MAX_MOVIES:
        logger.info("%s movies follow their exposure. The clearest %d are reported.", f"{len(following):,}", MAX_MOVIES)
    return [*narrowings(days, settings.loop_narrowing), *following[:MAX_MOVIES]]


def _days(impressions: DataFrame, shown: DataFrame) -> list[Day]:
    users = impressions.groupBy(sql.expr(_DAY).alias("day")).agg(sql.count_distinct("user_id").alias("users"))
    totals = shown.groupBy("day").agg(sql.sum("exposures"), sql.sum(shown.exposures * (shown.exposures - 1)))
    return sorted(Day(*row) for row in users.where(users.users >= MIN_DAILY_USERS).join(totals, "day").collect())


def _uptake(winning_events: DataFrame, exposures: DataFrame, days: list[Day]) -> DataFrame:
    """By movie and day. A user who both watches and rates counts once."""
    taken = (
        winning_events.where(f"mark % {CODES} <> {WITHDRAWN}")
        .selectExpr("user_id", "movie_id", f"mark DIV {CODES} AS time_ms")
        .where(sql.expr(_DAY).between(days[0].number, days[-1].number))
        .groupBy("user_id", "movie_id")
        .agg(sql.min("time_ms").alias("time_ms"))
    )
    return (
        taken.join(exposures.drop("day"), ["user_id", "movie_id"], "left")
        .groupBy("user_id", "movie_id", "time_ms")
        .agg(sql.expr(f"any(time_ms - shown_ms BETWEEN 0 AND {_LEAD_MS})").alias("was_led"))
        .groupBy("movie_id", sql.expr(_DAY).alias("day"))
        .agg(sql.count("*").alias("uptake"), sql.count_if("was_led").alias("led"))
    )


def _movie_days(shown: DataFrame, uptake: DataFrame, days: list[Day]) -> dict[str, MovieDays]:
    numbers = [day.number for day in days]
    daily = shown.join(uptake, ["movie_id", "day"], "full").where(sql.col("day").isin(numbers)).fillna(0)
    movies = daily.groupBy("movie_id").agg(
        sql.sum("led").alias("led"), sql.collect_list(sql.array("day", *MovieDays._fields)).alias("days")
    )
    found = {}
    for movie_id, _, rows in movies.where(movies.led >= MIN_UPTAKE // 2).toLocalIterator():
        day, *counts = np.array(rows).T
        filled = np.zeros((len(counts), len(days)), np.int64)
        filled[:, np.searchsorted(numbers, day)] = counts
        found[movie_id] = MovieDays(*filled)
    return found
