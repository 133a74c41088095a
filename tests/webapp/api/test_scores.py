"""Earlier ranks and a movie's score, against a recount of the votes themselves."""

import random
from collections import defaultdict
from itertools import product

import pytest

from reelrank.domain.events import Ban
from reelrank.domain.movies import Movie
from reelrank.domain.scale import HALF_STARS, MICRO
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.serving import rankings
from reelrank.serving.catalogue import memory_ranking
from tests.support.site import winning_votes

NOW = now_ms()
TODAY = NOW // DAY_MS
MOVIES = [
    Movie(
        f"m{number:02}", "Title", 1990 + number % 4, ["War"] * (number % 2), type="series" if number > 24 else "movie"
    )
    for number in range(30)
]
NARROWED = {
    "": lambda movie, _: movie.type == "movie",
    "&genre=War": lambda movie, _: movie.type == "movie" and movie.genres,
    "&min_votes=4": lambda movie, ratings: movie.type == "movie" and len(ratings) >= 4,
    "&type=series": lambda movie, _: movie.type == "series",
    "&filter=votes > 2 AND average < 3": lambda movie, ratings: (
        movie.type == "movie" and len(ratings) > 2 and sum(ratings) < 3 * len(ratings)
    ),
}


@pytest.fixture
def votes(site, monkeypatch):
    """Those that count. Half came by the stream, and many are of the first or the last moment of a day."""
    monkeypatch.setattr(memory_ranking, "now_ms", lambda: NOW)
    rng, days = random.Random(30), [0, 1, 6, 7, 8, 14, 59, 60, 400]
    times = [min(NOW, (TODAY - day) * DAY_MS + moment) for day in days for moment in (0, DAY_MS - 1)]
    users, movie_ids = [f"u{number}" for number in range(12)], [movie.movie_id for movie in MOVIES[1:]]
    sent = [tuple(map(rng.choice, (users, movie_ids, [*HALF_STARS.ratings, None], times))) for _ in range(240)]
    site.publish(MOVIES, sent[:120])
    site.send(*sent[120:])
    site.log.send([Ban("u0", True, NOW)])
    site.drain()
    return [
        (movie_id, rating, time_ms // DAY_MS)
        for (user, movie_id), (rating, time_ms) in winning_votes(sent).items()
        if rating and user != "u0"
    ]


def recount(votes, days, passes, by, order, prior):
    ratings = defaultdict(list)
    for movie_id, rating, day in votes:
        if day in days:
            ratings[movie_id].append(rating)

    def key(movie):
        count, total = len(ratings[movie.movie_id]), round(sum(ratings[movie.movie_id]) * MICRO)
        weighted = (total + prior.votes * prior.mean_micro) // (count + prior.votes)
        scores = {"weighted": weighted, "average": total // count, "votes": count, "newest": (movie.year, count)}
        return scores[by], movie.movie_id

    listed = [movie for movie in MOVIES if ratings[movie.movie_id] and passes(movie, ratings[movie.movie_id])]
    return {movie.movie_id: rank for rank, movie in enumerate(sorted(listed, key=key, reverse=order == "best"), 1)}


def previous_ranks(client, query):
    return {row["movie_id"]: row["previous_rank"] for row in client.get(f"/api/rankings?{query}").json["results"]}


def test_previous_ranks_are_those_of_a_recount(site, votes, new_client):
    client, prior, seen = new_client(), site.queries.live().generation.prior, set()
    sorts = [("weighted", "best"), ("average", "worst"), ("votes", "best"), ("newest", "best")]
    for days, (narrowed, passes), (by, order) in product([1, 7, 60], NARROWED.items(), sorts):
        found = previous_ranks(client, f"compare_days={days}&by={by}&order={order}&limit=100{narrowed}")
        now, before = (recount(votes, range(end), passes, by, order, prior) for end in (TODAY + 1, TODAY + 1 - days))
        assert list(found.items()) == [(movie_id, before.get(movie_id)) for movie_id in now], (days, narrowed, by)
        seen |= set(found.values())
    assert {None, 1, 20} <= seen

    found = previous_ranks(client, "days=8&compare_days=7&limit=5&page=2")
    before = recount(votes, range(TODAY - 14, TODAY - 6), NARROWED[""], "weighted", "best", prior)
    assert (len(found), found) == (5, {movie_id: before.get(movie_id) for movie_id in found})


def test_a_compared_first_page_is_still_a_scan_of_the_keys(client, monkeypatch):
    scans, scan = [], rankings.scan_leaders
    monkeypatch.setattr(rankings, "scan_leaders", lambda *given: scans.append(scan(*given)) or scans[-1])
    assert list(previous_ranks(client, "compare_days=7")) == [entry.movie.movie_id for entry in scans[0]]
    assert "previous_rank" not in client.get("/api/rankings").json["results"][0]


@pytest.mark.parametrize("query", ["0", "61", "7&by=trending", "7&days=54"])
def test_a_comparison_beyond_the_counted_days_is_refused(client, query):
    answer = client.get(f"/api/rankings?compare_days={query}")
    assert (answer.status_code, "compare_days" in answer.json["message"]) == (400, True)


def test_a_score_has_the_figures_of_its_ranking(votes, new_client):
    client, banned = new_client(), 0
    for kind in "movie", "series":
        ranking = client.get(f"/api/rankings?type={kind}&limit=100").json
        for row in ranking["results"]:
            score = client.get(f"/api/movies/{row['movie_id']}/score").json
            count, average, prior = score["count"], score["average"], score["prior_votes"]
            assert (count, average, score["weighted"]) == (row["count"], row["average"], row["score"])
            assert (score["rank"], score["total"]) == (row["rank"], ranking["total"])
            worked_out = (count * average + prior * score["site_average"]) / (count + prior)
            assert score["weighted"] == pytest.approx(worked_out, abs=1e-4)
            banned += score["left_out"]["banned"]
    assert banned == len(client.get("/api/users/u0/ratings").json["results"]) > 0
    assert client.get("/api/movies/m00/score").json == {
        **dict.fromkeys(["average", "weighted", "rank"]),
        "count": 0,
        "prior_votes": prior,
        "site_average": 3.5,
        "total": 24,
        "left_out": {"banned": 0, "excluded": 0},
    }
    assert client.get("/api/movies/unknown/score").status_code == 404
