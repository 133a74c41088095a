import random

import pytest

from reelrank.serving import rankings
from reelrank.serving.catalogue import follower
from reelrank.serving.catalogue.memory_ranking import RankingQuery
from reelrank.serving.cursors import BadCursor, encode_cursor
from reelrank.serving.schema import step_changes
from tests.support.checks import assert_serves
from tests.support.films import MOVIES, placeholder, random_votes


def test_they_follow_the_steps_without_reading_all_the_counts_again(site, monkeypatch):
    votes = random_votes(rng := random.Random(1), 10)
    site.publish(MOVIES, votes)
    site.queries.load()
    monkeypatch.delattr(follower, "scan_counts")
    unchanged = site.queries.live().table()
    assert site.queries.live().table() is unchanged
    for _ in range(5):
        votes += (more := random_votes(rng, 5))
        site.send(*more)
        site.drain()
    assert_serves(site.queries.live(), MOVIES, votes)


@pytest.mark.parametrize(("limit", "value"), [("KEPT_STEPS", 2), ("MOST_MOVIES", 1), ("KEPT_STEPS", 256)])
def test_they_catch_up_after_many_steps_a_large_one_and_new_items(site, monkeypatch, limit, value):
    monkeypatch.setattr(step_changes, limit, value)
    votes = [("a", "z", 3.0, 1), ("b", "z", 3.0, 1)]
    site.publish([], votes)
    site.queries.load()
    for item in "yxwvu":
        votes += (more := [(user, movie, 4.0, 2) for user in "ab" for movie in (item, f"{item}2")])
        site.send(*more)
        site.drain()
    assert_serves(site.queries.live(), [placeholder(movie) for movie in {vote[1] for vote in votes}], votes)


def test_the_next_generation_is_loaded_before_it_goes_live(site, monkeypatch):
    site.publish(MOVIES[:1])
    staged = site.stage(MOVIES)
    site.generations.announce(staged)
    site.queries.load()
    site.generations.point_to(staged)
    monkeypatch.delattr(follower, "scan_movies")
    assert [rated.movie.title for rated in site.queries.live().search("matrix", 5)] == ["The Matrix"]


@pytest.mark.parametrize("score", ["nonsense", -1, 2**63])
def test_a_cursor_with_no_score_in_it_is_refused(site, score):
    generation, query = site.publish(MOVIES), RankingQuery(min_votes=2)
    cursor = encode_cursor(rankings._Cursor(generation.id, rankings._checksum(query), score, b"", 0, 0))
    with pytest.raises(BadCursor):
        site.queries.live().rankings(query, 5, cursor)
