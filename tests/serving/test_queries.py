import random

import pytest

from reelrank.domain.movies import Movie
from reelrank.domain.scale import Scale
from reelrank.serving.catalogue.memory_ranking import RankingQuery
from reelrank.serving.cursors import BadCursor, CursorExpired
from reelrank.serving.queries import NothingPublished
from reelrank.serving.store.embedded import EmbeddedTable
from tests.support.films import MOVIES

BY_AVERAGE = RankingQuery(by="average")


def ids(rows):
    return [row.movie.movie_id for row in rows]


def votes_for(movie, *ratings):
    return [(str(user), movie, rating, 1) for user, rating in enumerate(ratings)]


def numbered_movies(count):
    return [Movie(str(number), f"Film {number}", genres=[f"G{number % 2}"]) for number in range(count)]


def test_a_store_without_a_generation_says_what_to_run(site):
    with pytest.raises(NothingPublished, match="reelrank batch"):
        site.queries.live()


def test_one_perfect_vote_leads_by_average_but_not_by_weighted_score(site):
    site.publish(MOVIES, votes_for("1", 5.0) + votes_for("2", *[4.5] * 100))
    view = site.queries.live()
    assert ids(view.rankings(BY_AVERAGE, 5).results) == ["1", "2"]
    assert [(row.movie.movie_id, row.score) for row in view.rankings(RankingQuery(), 5).results] == [
        ("2", 4.3),  # (100 * 4.5 + 25 * 3.5) / 125
        ("1", 3.557692),  # (5 + 25 * 3.5) / 26
    ]


def test_ten_outranks_nine_and_a_half_and_zero_is_a_vote(site):
    site.publish(MOVIES, votes_for("1", 9, 10) + votes_for("2", 10) + votes_for("3", 0), scale=Scale(0, 10, 1))
    assert [row.average for row in site.queries.live().rankings(BY_AVERAGE, 5).results] == [10, 9.5, 0]


@pytest.mark.parametrize("order", ["best", "worst"])
@pytest.mark.parametrize("min_votes", [2, 3, 30])
def test_min_votes_scans_nothing(site, monkeypatch, order, min_votes):
    thin = [vote for number in range(10, 1000) for vote in votes_for(str(number), 5.0 if number % 2 else 0.5)]
    site.publish(numbered_movies(1000), thin + [vote for n in range(10) for vote in votes_for(str(n), *[3.0] * 30)])
    site.queries.load()
    rows_read = []
    page = EmbeddedTable.page
    monkeypatch.setattr(EmbeddedTable, "page", lambda *arguments: rows_read.extend(rows := page(*arguments)) or rows)
    assert len(site.queries.live().rankings(RankingQuery("ALL", order, "average", min_votes), 5).results) == 5
    assert rows_read == []


def test_a_walk_meets_each_unchanged_movie_once_across_votes_and_a_rebuild(site):
    movies = numbered_movies(10)
    votes = [vote for number in range(10) for vote in votes_for(str(number), (number + 1) / 2)]
    site.publish(movies, votes)
    first = site.queries.live().rankings(BY_AVERAGE, 4)
    site.send(("0", "0", 5.0))
    site.drain()
    second = site.queries.live().rankings(BY_AVERAGE, 2, first.next)
    site.publish(movies, votes)
    third = site.queries.live().rankings(BY_AVERAGE, 10, second.next)
    assert ids(first.results + second.results + third.results) == list("987654321")
    assert third.next is None

    site.generations.drop_retired(60)
    assert site.queries.live().rankings(BY_AVERAGE, 10, second.next) == third
    site.generations.drop_retired(0)
    with pytest.raises(CursorExpired):
        site.queries.live().rankings(BY_AVERAGE, 10, second.next)


def test_a_cursor_fits_only_the_ranking_that_gave_it(site):
    site.publish(MOVIES, votes_for("1", 5.0) + votes_for("2", 4.0))
    view = site.queries.live()
    cursor = view.rankings(BY_AVERAGE, 1).next
    for query, used in (RankingQuery(), cursor), (BY_AVERAGE._replace(genre="Action"), cursor), (BY_AVERAGE, "é?"):
        with pytest.raises(BadCursor):
            view.rankings(query, 1, used)


def test_places_are_given_only_within_the_top_250(site):
    site.publish(numbered_movies(300), [v for n in range(300) for v in votes_for(str(n), *[5.0] * (300 - n))])
    view = site.queries.live()
    assert [view.top_places(rated) for rated in view.movies(["0", "249", "250"])] == [
        {"ALL": 1, "G0": 1},
        {"ALL": 250, "G1": 125},
        {"G0": 126},
    ]


def test_a_users_votes_page_from_the_newest(site):
    site.publish(MOVIES, [("u", "1", 1.0, 10), ("u", "2", 2.0, 20), ("u", "3", 3.0, 20), ("u2", "4", 4.0, 30)])
    site.send(("u", "1", 5.0, 40), ("u", "4", None, 50))
    site.drain()
    view = site.queries.live()
    first = view.votes("u", 2)
    assert first.results == [("1", 5.0, 40), ("3", 3.0, 20)]
    assert view.votes("u", 2, first.next) == ([("2", 2.0, 20)], None)
    assert (view.vote("u", "2").rating, view.vote("u", "4")) == (2.0, None)


@pytest.mark.parametrize("moments", [1, 5, 1000])
def test_pages_of_a_long_history_are_those_of_a_full_sort(site, monkeypatch, moments):
    monkeypatch.setattr("reelrank.serving.schema.user_rows.PACK_ENTRIES", 16)
    rng = random.Random(moments)
    votes = [("u", str(rng.randrange(90)), rng.choice([None, 2.0, 4.5]), rng.randrange(moments)) for _ in range(120)]
    site.publish([Movie(str(number), "Hidden", hidden=True) for number in range(5)], votes[:110])
    site.send(*votes[110:])
    site.drain()
    view, walked, cursor = site.queries.live(), [], None
    while not walked or cursor:
        page, cursor = view.votes("u", 3, cursor)
        walked += page
    shown = [vote for vote in view.votes_from(view.versions("u", "votes")) if int(vote.movie_id) >= 5]
    assert walked == sorted(shown, key=lambda vote: (vote.time_ms, vote.movie_id), reverse=True)
