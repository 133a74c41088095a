import json
import random

import pytest
from hypothesis import given, strategies
from hypothesis import settings as hypothesis_settings

from reelrank.app import load_settings
from reelrank.domain.erasure import ErasedUsers
from reelrank.domain.errors import Superseded
from reelrank.domain.events import EventType, checked_event, decode_event
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.times import DAY_MS
from reelrank.domain.votes import version_time_ms
from reelrank.eventlog.base import Message
from reelrank.serving.catalogue.memory_ranking import MemoryRanking, RankingQuery
from reelrank.serving.rankings import scan_leaders
from reelrank.serving.schema import user_rows
from reelrank.serving.schema.generation import TableName, Tables
from reelrank.serving.schema.generation_pointer import Generations
from reelrank.serving.write import shard
from reelrank.serving.write.shard import NeedsBatch
from reelrank.serving.write.sharding import Sharding
from reelrank.serving.write.writer import write_here
from tests.support.checks import assert_serves
from tests.support.films import MOVIES, SEGMENTS, TIMES, placeholder, random_events, vote_lists
from tests.support.log_admin import delete_log
from tests.support.site import Site


@hypothesis_settings(max_examples=60)
@given(votes=vote_lists, movies=strategies.sampled_from([MOVIES, []]), rng=strategies.randoms(use_true_random=True))
def test_batch_plus_stream_equals_a_full_batch_for_any_cut_and_order(tmp_path_factory, votes, movies, rng):
    site = Site(load_settings(home=tmp_path_factory.mktemp("home")))
    arriving = votes + rng.sample(votes, len(votes) // 3)
    rng.shuffle(arriving)
    cut = rng.randint(0, len(arriving))
    streamed = site.publish(movies, arriving[:cut], shards=rng.randint(1, 4))
    for vote in arriving[cut:]:
        site.send(vote)
        if rng.random() < 0.4:
            site.drain()
    site.drain()

    items = [placeholder(movie) for movie in {movie for _, movie, rating, _ in votes if rating}]
    assert_serves(site.queries.live(), movies or items, votes)
    assert site.rows(streamed) == site.rows(site.stage(movies, votes, shards=streamed.shards))


@pytest.mark.parametrize("seed", range(60))
def test_so_it_does_with_edits_bans_profiles_merges_and_lists(site, seed):
    rng = random.Random(seed)
    events, movies = random_events(rng, rng.randint(1, 60)), rng.choice([MOVIES, MOVIES, []])
    facts = {"shards": rng.randint(1, 4), "aliases": rng.choice([{}, {"3": "4", "é/%3A": "1"}])}
    facts |= {"first_day": TIMES[1] // DAY_MS, "segments": rng.sample(SEGMENTS, rng.randint(0, 3))}
    arriving = events + rng.sample(events, len(events) // 3)
    rng.shuffle(arriving)
    cut = rng.randint(0, len(arriving))
    streamed = site.publish(movies, events=arriving[:cut], **facts)
    for event in arriving[cut:]:
        site.log.send([event])
        if rng.random() < 0.3:
            site.drain()
            site.queries.load()
    site.drain()

    full = site.stage(movies, events=events, **facts)
    assert site.rows(streamed) == site.rows(full)
    assert site.queries.live().tally().read == len(arriving) - cut
    table, tables = site.queries.live().table(), Tables(site.store, streamed)
    for query in map(RankingQuery, ["ALL", "Comedy", "War"]):
        assert MemoryRanking(table, query).entries(0, 99) == scan_leaders(tables, table, query, 99)


def test_a_bad_edit_ban_or_profile_is_quarantined_once(site):
    site.publish(MOVIES, shards=3)
    bad = [
        {"type": "ban", "user_id": "", "banned": True, "time_ms": 1},
        {"type": "ban", "user_id": "u", "time_ms": 1},
        {"type": "profile", "user_id": "u", "fields": {"age": "old"}},
        {"type": "edit", "movie_id": "1", "fields": {"year": "soon"}, "time_ms": 1},
        {"type": "edit", "movie_id": "1", "fields": {"shares_imdb_id": True}, "time_ms": 1},
        {"type": "edit", "movie_id": "1", "fields": {"title": "From the future"}, "time_ms": 10**15},
    ]
    site.log.append([Message(b"k", json.dumps(event).encode()) for event in bad])
    site.drain()
    assert site.queries.live().tally().summary() == {"read": 6, "accepted": 0, "duplicates": 0, "rejected": 6}


def test_a_malformed_event_is_quarantined_and_the_rest_applied(site):
    generation = site.publish(MOVIES)
    site.log.append([Message(b"u", b"not json"), Message(b"u", b'{"type":"rating","user_id":1,"movie_id":1}')])
    site.send(("u", "1", 4.0, 5), ("u", "1", 4.0, 5))
    site.drain()
    view = site.queries.live()
    assert_serves(view, MOVIES, [("u", "1", 4.0, 5)])
    assert view.tally().summary() == {"read": 4, "accepted": 1, "duplicates": 1, "rejected": 2}
    assert b"not json" in next(Tables(site.store, generation)[TableName.QUARANTINE].scan())[1]


def test_a_watch_reaches_history_and_is_no_vote(site):
    generation = site.publish(MOVIES, [("u", "1", 4.0, 5)])
    site.log.send(
        checked_event(EventType.WATCH, "u", "1", scale=HALF_STARS, received_ms=99, time_ms=time_ms)
        for time_ms in (9, 7)
    )
    site.drain()
    assert_serves(site.queries.live(), MOVIES, [("u", "1", 4.0, 5)])
    watches = user_rows.read_versions(Tables(site.store, generation)[TableName.HISTORY], "u", "watches")
    assert {movie: version_time_ms(version) for movie, version in watches.items()} == {"1": 9}


def test_histories_of_several_packs_are_found_whole_over_several_reads(site, monkeypatch):
    monkeypatch.setattr(user_rows, "PACK_ENTRIES", 2)
    monkeypatch.setattr(user_rows, "_PACKS_A_READ", 2)
    before = [(user, movie.movie_id, 1.0, 5) for user in "uvw" for movie in MOVIES[:5]]
    after = [(user, movie.movie_id, 5.0, 6) for user in "uvw" for movie in MOVIES[::2]]
    site.publish(MOVIES, before)
    site.send(*after)
    site.drain()
    assert_serves(site.queries.live(), MOVIES, before + after)


def test_a_large_micro_batch_has_its_redo_record_cut_to_fit_the_cells(site, monkeypatch):
    monkeypatch.setattr(shard, "MAX_VALUE_BYTES", 600)
    monkeypatch.setattr(shard, "INLINE_BYTES", 100)
    sizes = []
    table_type = type(site.store.table("any", "state"))
    put = table_type.put
    monkeypatch.setattr(
        table_type, "put", lambda self, rows, *stamp: sizes.extend(map(len, rows.values())) or put(self, rows, *stamp)
    )
    votes = [(str(user), "1", 3.0, 5) for user in range(100)]
    site.publish(MOVIES)
    site.send(*votes)
    sizes.clear()
    site.drain()
    assert max(sizes) == 600
    assert_serves(site.queries.live(), MOVIES, votes)


def test_a_replaced_log_is_not_read_from_the_old_offsets(site):
    site.publish(MOVIES)
    site.send(("u", "1", 4.0))
    site.drain()
    delete_log(site.settings)
    with pytest.raises(NeedsBatch, match="log has changed"):
        site.drain()


def test_a_replay_is_not_counted_again(site):
    site.publish(MOVIES)
    site.send(*(("u", movie.movie_id, 4.0, 5) for movie in MOVIES))
    records = next(site.log.read({}, site.log.extent().end))
    tables = site.writer.live(site.log.extent().log_id)
    for _ in range(2):  # as when the driver dies before it has recorded the offsets
        write_here(records, tables, {}, ErasedUsers())
    site.drain()
    assert site.queries.live().tally().summary() == {"read": 6, "accepted": 6, "duplicates": 0, "rejected": 0}


@pytest.mark.parametrize("movie_id", ["7", 7, " 7 ", "é/%3A"])
def test_every_spelling_of_a_movies_id_goes_to_that_movies_shard(movie_id):
    payload = json.dumps({"type": "watch", "user_id": "u", "movie_id": movie_id}).encode()
    sharding = Sharding(64, {})
    assert sharding.of_payload(payload) == [sharding.of_movie(decode_event(payload, 1, HALF_STARS).movie_id)]


def test_a_batch_that_another_has_overtaken_cannot_go_live(site):
    overtaken = site.stage(MOVIES)
    live = site.publish(MOVIES)
    with pytest.raises(Superseded):
        site.writer.promote(overtaken)
    assert site.generations.live() == live


def test_no_count_goes_back_when_votes_land_just_before_the_pointer_moves(site, monkeypatch):
    site.publish(MOVIES)
    point_to = Generations.point_to

    def vote_first(generations, generation):
        site.send(("u", "1", 4.0, 5))
        site.drain()
        point_to(generations, generation)

    monkeypatch.setattr(Generations, "point_to", vote_first)
    site.publish(MOVIES)
    assert_serves(site.queries.live(), MOVIES, [("u", "1", 4.0, 5)])
