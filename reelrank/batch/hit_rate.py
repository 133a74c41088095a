"""The hit rate: how much of what was recommended on a day was then watched."""

import csv
import io
import logging
from collections.abc import Sequence
from datetime import date
from pathlib import Path

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from reelrank.batch import hits
from reelrank.data_prep.cells import formulas_escaped
from reelrank.db.database import Database
from reelrank.domain.settings import Settings
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.experiments.hit_rates import COLUMNS, HitRate, store_hit_rates, stored_hit_rates
from reelrank.features.recommend.impression_archive import archive_served, read_served, served_days

logger = logging.getLogger(__name__)

RECENT_DAYS = 30  # for this long after its window, a day still takes in watches that arrive late


def window_end_ms(day: date, delta: int) -> int:
    """Midnight, UTC, after the last of the `delta` days that follow `day`."""
    return hits.start_of(day) + (delta + 1) * DAY_MS


def update_hit_rates(
    settings: Settings, start_spark: hits.StartSpark, delta: int, only: date | None = None
) -> dict[date, list[HitRate]]:
    """The rates of one day, or else of every recent day with lists. Spark starts only if a stored one is stale."""
    as_of_ms = now_ms()  # taken first: a window is complete only if it closed before the logs were read
    archive_served(settings)
    lists = {
        day: count
        for day, count in served_days(settings).items()
        if (day == only if only else window_end_ms(day, delta) > as_of_ms - RECENT_DAYS * DAY_MS)
    }
    database = Database(settings)
    if lists:
        _update(settings, start_spark, database, lists, delta, as_of_ms)
    return {day: stored_hit_rates(database, delta, day, day) for day in ([only] if only else lists)}


def write_csv(folder: Path, day: date, delta: int, rates: Sequence[HitRate]) -> Path:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    writer.writeheader()
    for rate in rates:
        [model] = formulas_escaped(pa.array([rate.model])).to_pylist()
        writer.writerow(rate.report() | {"model": model, "window_complete": str(rate.complete).lower()})
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{day}_with_delta_{delta}.csv"
    path.write_text(text.getvalue(), encoding="utf-8")
    return path


def _update(
    settings: Settings,
    start_spark: hits.StartSpark,
    database: Database,
    lists: dict[date, int],
    delta: int,
    as_of_ms: int,
) -> None:
    with hits.with_watches_archived(settings) as manifest:
        inputs = {}
        for day, count in lists.items():
            end_ms = window_end_ms(day, delta)
            inputs[day] = hits.digest(hits.narrowed(manifest, hits.start_of(day), end_ms), count, end_ms <= as_of_ms)
        current = {(rate.day, rate.inputs) for rate in stored_hit_rates(database, delta, min(lists), max(lists))}
        if not (stale := [day for day in lists if (str(day), inputs[day]) not in current]):
            return
        first, last = min(stale), max(stale)
        with start_spark() as spark:
            logger.info("Joining the lists of %s with watches", first if first == last else f"{first} to {last}")
            watches = hits.read_watches(spark, settings, manifest, hits.start_of(first), window_end_ms(last, delta))
            rows = _by_day_and_model(read_served(spark, settings, first, last), watches, delta).collect()
        rates = []
        for row in rows:
            counts = row.asDict()
            if (day := hits.day_of(counts.pop("day_ms"))) in stale:
                is_over = window_end_ms(day, delta) <= as_of_ms
                rates.append(HitRate(str(day), delta, complete=is_over, inputs=inputs[day], **counts))
        store_hit_rates(database, delta, stale, rates)


def _by_day_and_model(lists: DataFrame, watches: DataFrame, delta: int) -> DataFrame:
    day_ms = sql.col("time_ms") - sql.col("time_ms") % DAY_MS
    windowed = lists.withColumns({"day_ms": day_ms, "end_ms": day_ms + (delta + 1) * DAY_MS})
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
