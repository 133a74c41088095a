"""Bursts in all stored votes. Executors scan each movie, and only bursts and their accounts reach the driver."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import accumulate

import msgspec
import numpy as np
import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from reelrank.features.abuse.attacks import Account, ObservedBurst
from reelrank.features.abuse.bursts import MIN_OTHER_VOTES, Burst, SiteNormal, find_bursts

logger = logging.getLogger(__name__)

MAX_BURSTS = 1000
MAX_ACCOUNTS = 1_000_000

_FOUND = pa.schema([("movie_id", pa.string()), ("end_ms", pa.int64()), ("burst", pa.binary())])


def observed_bursts(latest_votes: DataFrame, levels: int, min_votes: int) -> list[ObservedBurst]:
    votes = latest_votes.selectExpr("user_id", "movie_id", "unix_millis(rated_at) AS time_ms", "steps")
    if not (bursts := _newest_bursts(votes, levels, min_votes)):
        return []
    accounts = _accounts(votes, bursts)
    return [ObservedBurst(movie_id, burst, accounts[number]) for number, (movie_id, burst) in enumerate(bursts)]


def _newest_bursts(votes: DataFrame, levels: int, min_votes: int) -> list[tuple[str, Burst]]:
    of_movie = sql.collect_list(sql.struct("time_ms", "steps")).alias("votes")
    movies = votes.groupBy("movie_id").agg(of_movie).persist(StorageLevel.DISK_ONLY)
    try:
        scan = partial(_scan, site=_site_normal(movies, levels), min_votes=min_votes)
        found = movies.where(sql.size("votes") >= min_votes + MIN_OTHER_VOTES).mapInArrow(
            scan, "movie_id string, end_ms long, burst binary"
        )
        rows = found.orderBy(sql.desc("end_ms"), "movie_id").limit(MAX_BURSTS + 1).collect()
    finally:
        movies.unpersist()
    bursts = [(row.movie_id, msgspec.msgpack.decode(row.burst, type=Burst)) for row in rows[:MAX_BURSTS]]
    fitting = max(1, sum(total <= MAX_ACCOUNTS for total in accumulate(burst.votes for _, burst in bursts)))
    if fitting < len(rows):
        logger.warning("Only the newest %s bursts are reported. Raise attack_min_accounts.", f"{fitting:,}")
    return bursts[:fitting]


def _site_normal(movies: DataFrame, levels: int) -> SiteNormal:
    votes = movies.select(sql.inline("votes"))
    rows = votes.groupBy("steps").agg(sql.count("*"), sql.min("time_ms"), sql.max("time_ms"))
    histogram, times = [0] * levels, []
    for steps, count, *ends in rows.collect():
        histogram[steps] = count
        times += ends
    return SiteNormal(histogram, max(times, default=0) - min(times, default=0))


def _scan(batches: Iterable[pa.RecordBatch], site: SiteNormal, min_votes: int) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        found = []
        for movie_id, votes in zip(batch["movie_id"].to_pylist(), batch["votes"], strict=True):
            times, steps = (column.to_numpy().astype(np.int64) for column in votes.values.flatten())
            histogram = np.bincount(steps, minlength=len(site.histogram))
            found += [
                {"movie_id": movie_id, "end_ms": burst.end_ms, "burst": msgspec.msgpack.encode(burst)}
                for burst in find_bursts(times, steps, histogram, site, min_votes)
            ]
        yield pa.RecordBatch.from_pylist(found, _FOUND)


def _accounts(votes: DataFrame, bursts: list[tuple[str, Burst]]) -> defaultdict[int, list[Account]]:
    """By the burst's place in `bursts`. Votes are bucketed by user, so an account's life takes no shuffle."""
    rows = [{"number": number, "movie_id": movie, **burst._asdict()} for number, (movie, burst) in enumerate(bursts)]
    windows = votes.sparkSession.createDataFrame(pa.Table.from_pylist(rows))
    is_within = sql.expr("time_ms BETWEEN start_ms AND end_ms AND steps BETWEEN lowest AND highest")
    lives = (
        votes.join(sql.broadcast(windows), "movie_id", "left")
        .groupBy("user_id")
        .agg(
            sql.min("time_ms").alias("first_ms"),
            sql.max("time_ms").alias("last_ms"),
            sql.collect_list(sql.when(is_within, sql.expr("struct(number, time_ms AS voted_ms)"))).alias("within"),
        )
    )
    accounts = defaultdict(list)
    voters = lives.select("*", sql.inline("within")).select("number", *Account._fields)
    for number, *account in voters.limit(MAX_ACCOUNTS).collect():
        accounts[number].append(Account(*account))
    return accounts
