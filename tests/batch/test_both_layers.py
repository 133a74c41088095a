"""Invariants 1 and 2 through the real hql/. tests/serving/test_live_writer.py tries many more cases without Spark."""

import random

import pytest

from reelrank.batch.audit import audit
from reelrank.batch.rebuild import rebuild
from reelrank.domain.events import Edit, Event
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.votes import Excluded
from reelrank.monitoring.exclusions import exclude_alert
from reelrank.serving.generation import TableName, Tables
from reelrank.serving.rows import scan_histograms
from tests.support import reference
from tests.support.films import MOVIES, TIMES, USERS, random_events, random_votes
from tests.support.loading import load
from tests.support.site import vote_event


@pytest.fixture
def settings(settings):
    """With no prior, no score depends on the mean that a generation was built with."""
    return settings.model_copy(update={"prior_votes": 0, "shards": 3})


@pytest.mark.parametrize(("seed", "movies", "excluded_users"), [(1, MOVIES, []), (2, [], []), (3, MOVIES, USERS[:3])])
def test_batch_plus_stream_equals_a_full_batch(spark, site, master, monkeypatch, seed, movies, excluded_users):
    rng = random.Random(seed)
    votes, events = random_votes(rng, 20), random_events(rng, 130, with_merges=False)
    arriving = events + rng.sample(events, 30) + [vote_event(*vote) for vote in votes[:5]]
    rng.shuffle(arriving)
    cut, exclusions, aliases = rng.randrange(20, 80), [], {"3": "a:::b", "4": "a:::b"}
    merges = [Edit("3", {"merged_into": "4"}, TIMES[0]), Edit("4", {"merged_into": "a:::b"}, TIMES[0])]
    if excluded_users:
        site.runtime.alerts.raise_once("a", "bombing", "", user_ids=excluded_users, start_ms=TIMES[2], end_ms=TIMES[4])
        exclusions = exclude_alert(site.runtime.database, "a")

    with monkeypatch.context() as patch:
        patch.setattr("reelrank.warehouse.loads.now_ms", lambda: TIMES[2])  # so that some edits are later than it
        load(master, movies)
    load(master, votes=votes)
    site.log.send(merges + arriving[:cut])
    first = rebuild(spark, site.runtime)
    for start in range(cut, len(arriving), 7):
        site.log.send(arriving[start : start + 7])
        site.drain()
    streamed = site.rows(first)
    if seed == 1:
        assert audit(spark, master, site.writer, site.log).differences == []
    full = rebuild(spark, site.runtime)
    assert streamed == site.rows(full)

    # The rules themselves: plain Python's counts are those of the Hive views.
    covers, everything = Excluded(exclusions).covers, [*events, *(vote_event(*vote) for vote in votes)]
    counted = [event for event in reference.only(Event, everything) if not covers(event.user_id, event.time_ms)]
    histories, bans = reference.histories(counted, aliases, HALF_STARS), reference.ban_versions(events)
    assert dict(scan_histograms(Tables(site.store, full))) == reference.histograms(histories, bans, HALF_STARS)
    assert len(streamed[TableName.STATE]) == 3 * len(bans) > 0
