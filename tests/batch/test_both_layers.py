"""Invariants 1 and 2 through the real hql/. tests/serving/test_live_writer.py tries many more cases without Spark."""

import random

import pytest

from reelrank.batch.rebuild import rebuild
from reelrank.domain.events import EventType, checked_event
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.votes import Excluded, vote_version, watch_version
from reelrank.monitoring.exclusions import exclude_alert
from reelrank.serving import history
from reelrank.serving.generation import TableName, Tables
from tests.support.films import MOVIES, TIMES, USERS, random_votes
from tests.support.loading import load
from tests.support.site import vote_event


@pytest.fixture
def settings(settings):
    """With no prior, no score depends on the mean that a generation was built with."""
    return settings.model_copy(update={"prior_votes": 0, "shards": 3})


def served_rows(site):
    tables = Tables(site.store, site.directory.live())
    rows = site.rows(tables.generation)
    histories = history.scan_users(tables[TableName.HISTORY])
    return rows | {TableName.HISTORY: {owner: history.merge_rows(own) for owner, own in histories}}


@pytest.mark.parametrize(("seed", "movies", "excluded_users"), [(1, MOVIES, []), (2, [], []), (3, MOVIES, USERS[:3])])
def test_batch_plus_stream_equals_a_full_batch(spark, site, master, seed, movies, excluded_users):
    rng = random.Random(seed)
    votes = random_votes(rng, 90)
    watches = [(user, movie, time_ms) for user, movie, _, time_ms in random_votes(rng, 20)]
    arriving = [vote_event(*vote) for vote in votes[20:] + rng.sample(votes, 30)] + [
        checked_event(EventType.WATCH, user, movie, scale=HALF_STARS, received_ms=time_ms)
        for user, movie, time_ms in watches
    ]
    rng.shuffle(arriving)
    cut, exclusions = rng.randrange(20, 80), []
    if excluded_users:
        site.runtime.alerts.raise_once("a", "bombing", "", user_ids=excluded_users, start_ms=TIMES[2], end_ms=TIMES[4])
        exclusions = exclude_alert(site.runtime.database, "a")

    load(master, movies, votes[:20])
    site.log.send(arriving[:cut])
    rebuild(spark, site.runtime)
    for start in range(cut, len(arriving), 7):
        site.log.send(arriving[start : start + 7])
        site.drain()
    streamed = served_rows(site)
    rebuild(spark, site.runtime, full=True)

    assert streamed == served_rows(site)

    # The rules themselves: Python's winners are those of the Hive view.
    versions = [
        *(
            (user, movie, False, time, vote_version(time, rating and HALF_STARS.steps(rating)))
            for user, movie, rating, time in votes
        ),
        *((user, movie, True, time, watch_version(time)) for user, movie, time in watches),
    ]
    covers = Excluded(exclusions).covers
    winners = {row[:3]: row[4] for row in sorted(versions) if not covers(row[0], row[3])}
    assert {row[:3]: row.mark for row in spark.table("winning_events").collect()} == winners
