import pytest
from hypothesis import given, strategies
from hypothesis import settings as hypothesis_settings

from reelrank.app import load_settings
from reelrank.domain.events import EventType, checked_event
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.votes import version_time_ms
from reelrank.eventlog.base import Message
from reelrank.serving import history, redo
from reelrank.serving.generation import TableName, Tables
from reelrank.serving.rows import placeholder
from reelrank.serving.writer import NeedsBatch
from tests.support.checks import assert_serves
from tests.support.films import MOVIES, vote_lists
from tests.support.log_admin import delete_log
from tests.support.site import Site


def rows_of(site, generation):
    tables = Tables(site.store, generation)
    return {name: dict(tables[name].scan()) for name in set(TableName) - {TableName.HISTORY, TableName.STATE}}


@hypothesis_settings(max_examples=60)
@given(votes=vote_lists, movies=strategies.sampled_from([MOVIES, []]), rng=strategies.randoms(use_true_random=True))
def test_batch_plus_stream_equals_a_full_batch_for_any_cut_and_order(tmp_path_factory, votes, movies, rng):
    site = Site(load_settings(home=tmp_path_factory.mktemp("home")))
    arriving = votes + rng.sample(votes, len(votes) // 3)
    rng.shuffle(arriving)
    cut = rng.randint(0, len(arriving))
    streamed = site.publish(movies, arriving[:cut])
    for vote in arriving[cut:]:
        site.send(vote)
        if rng.random() < 0.4:
            site.drain()
    site.drain()

    items = [placeholder(movie) for movie in {movie for _, movie, rating, _ in votes if rating}]
    assert_serves(site.queries.live(), movies or items, votes)
    assert rows_of(site, streamed) == rows_of(site, site.stage(movies, votes))


def test_a_malformed_event_is_quarantined_and_the_rest_applied(site):
    generation = site.publish(MOVIES)
    site.log.append([Message(b"u", b"not json"), Message(b"u", b'{"type":"rating","user_id":1,"movie_id":1}')])
    site.send(("u", "1", 4.0, 5), ("u", "1", 4.0, 5))
    site.drain()
    view = site.queries.live()
    assert_serves(view, MOVIES, [("u", "1", 4.0, 5)])
    assert view.progress().tally.summary() == {"read": 4, "accepted": 1, "duplicates": 1, "rejected": 2}
    assert b"not json" in next(Tables(site.store, generation)[TableName.QUARANTINE].scan())[1]


def test_a_watch_reaches_history_and_is_no_vote(site):
    generation = site.publish(MOVIES, [("u", "1", 4.0, 5)])
    site.log.send(
        checked_event(EventType.WATCH, "u", "1", scale=HALF_STARS, received_ms=99, time_ms=time_ms)
        for time_ms in (9, 7)
    )
    site.drain()
    assert_serves(site.queries.live(), MOVIES, [("u", "1", 4.0, 5)])
    watches = history.read_versions(Tables(site.store, generation)[TableName.HISTORY], "u", "watches")
    assert {movie: version_time_ms(version) for movie, version in watches.items()} == {"1": 9}


def test_a_history_of_several_packs_is_found_whole(site, monkeypatch):
    monkeypatch.setattr(history, "PACK_ENTRIES", 2)
    before = [("u", movie.movie_id, 1.0, 5) for movie in MOVIES[:5]]
    after = [("u", movie.movie_id, 5.0, 6) for movie in MOVIES[::2]]
    site.publish(MOVIES, before)
    site.send(*after)
    site.drain()
    assert_serves(site.queries.live(), MOVIES, before + after)


def test_a_large_micro_batch_has_its_redo_record_cut_to_fit_the_cells(site, monkeypatch):
    monkeypatch.setattr(redo, "MAX_VALUE_BYTES", 600)
    sizes = []
    table_type = type(site.store.table("any", "state"))
    put = table_type.put
    monkeypatch.setattr(table_type, "put", lambda self, rows: sizes.extend(map(len, rows.values())) or put(self, rows))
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
