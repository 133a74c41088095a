import itertools
import random

import pytest

from reelrank.serving import changes, follower, rankings
from reelrank.serving.charts import Chart, RankingQuery
from reelrank.serving.cursors import BadCursor, encode_cursor
from reelrank.serving.generation import Tables
from reelrank.serving.keys import key_prefix, split_score
from tests.support.checks import assert_serves
from tests.support.films import MOVIES, placeholder, random_votes


@pytest.mark.parametrize("seed", range(3))
def test_they_rank_as_a_scan_of_the_store_does(site, seed):
    rng = random.Random(seed)
    tables = Tables(site.store, site.publish(MOVIES, random_votes(rng, 10)))
    for _ in range(3):
        site.send(*random_votes(rng, 8), ("tied", "3", 5.0), ("tied", "4", 5.0))
        site.drain()
        table = site.queries.live().follower().table()
        genres = "ALL", "Comedy", "Action", "Action:::005", "unknown"
        for query in itertools.starmap(
            RankingQuery, itertools.product(genres, ["best", "worst"], ["average", "weighted"], [1, 3])
        ):
            every_key = [key for key, _ in rankings.scan(tables, query._replace(min_votes=1), 99, None)]
            chart = Chart(table, query)
            for after in None, *every_key, *(key[:-1] for key in every_key):
                start = chart.count_through(*split_score(after.removeprefix(key_prefix(query.genre)))) if after else 0
                assert [(entry.movie.movie_id, entry.votes) for entry in chart.entries(start, 3)] == [
                    (row.movie_id, row.count) for _, row in rankings.scan(tables, query, 3, after)
                ]


def test_they_follow_the_steps_without_reading_all_the_counts_again(site, monkeypatch):
    votes = random_votes(rng := random.Random(1), 10)
    site.publish(MOVIES, votes)
    site.queries.load()
    monkeypatch.delattr(follower, "scan_histograms")
    unchanged = site.queries.live().follower().table()
    assert site.queries.live().follower().table() is unchanged
    for _ in range(5):
        votes += (more := random_votes(rng, 5))
        site.send(*more)
        site.drain()
    assert_serves(site.queries.live(), MOVIES, votes)


@pytest.mark.parametrize(("limit", "value"), [("KEPT_STEPS", 2), ("MOST_MOVIES", 1), ("KEPT_STEPS", 256)])
def test_they_catch_up_after_many_steps_a_large_one_and_new_items(site, monkeypatch, limit, value):
    monkeypatch.setattr(changes, limit, value)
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
    site.directory.announce(staged)
    site.queries.load()
    site.directory.point_to(staged)
    monkeypatch.delattr(follower, "scan_movies")
    assert [rated.movie.title for rated in site.queries.live().search("matrix", 5)] == ["The Matrix"]


def test_a_cursor_with_no_score_in_it_is_refused(site):
    generation = site.publish(MOVIES)
    cursor = encode_cursor(rankings._Place(generation.id, "best", "weighted", b"ALL:::nonsense"))
    with pytest.raises(BadCursor):
        site.queries.live().rankings(RankingQuery(min_votes=2), 5, cursor)
