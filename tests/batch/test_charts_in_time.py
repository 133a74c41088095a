"""Timelines, and filtered and recent rankings, against a recount by DuckDB."""

import itertools
import random

import duckdb
import pyarrow as pa
import pytest

from reelrank.app import create_app
from reelrank.batch.audit import audit
from reelrank.batch.rebuild import rebuild
from reelrank.domain.movies import Movie
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.times import DAY_MS, now_ms
from tests.support.loading import load

MOVIES = [
    Movie(
        str(number),
        f"Film {number}",
        1985 + number,
        [genre for bit, genre in enumerate(["Comedy", "Romance", "War"]) if number >> bit & 1],
        directors=["Agnès Varda"] * (number % 3 == 0),
        cast=["Ann Lee"] * (number % 4 == 0),
        tags=["Road trip"] * (number % 5 < 2),
    )
    for number in range(24)
]
FILTERS = {
    "": lambda movie: True,
    "genre=comedy&genre=Romance": lambda movie: {"Comedy", "Romance"} <= {*movie.genres},
    "genre=War&year_from=1990&year_to=1999": lambda movie: "War" in movie.genres and 1990 <= movie.year <= 1999,
    "tag=road trip": lambda movie: movie.tags,
    "person=agnes varda": lambda movie: movie.directors,
    "person=Ann Lee&year_from=1995": lambda movie: movie.cast and movie.year >= 1995,
}
WINNERS = """
    SELECT movie, rating, time_ms, $today - time_ms // 86400000 AS age FROM events
    QUALIFY row_number() OVER (PARTITION BY who, movie ORDER BY time_ms DESC, rating DESC NULLS FIRST) = 1
        AND rating IS NOT NULL
"""
MONTHS = f"""
    SELECT strftime(epoch_ms(time_ms), '%Y-%m'), count(*), avg(rating) FROM ({WINNERS})
    WHERE movie = $movie GROUP BY ALL ORDER BY 1
"""
SCORES = f"""
    SELECT movie, count(*) FILTER (age < $days) AS votes, avg(rating) FILTER (age < $days) AS average,
        votes / (10 + count(*) FILTER (age >= $days AND age < 60) * $days / greatest(1, 60 - $days)) AS trending
    FROM ({WINNERS}) GROUP BY movie HAVING votes > 0
"""


def random_votes(rng, count, now):
    """Few users, so that most are re-ratings. Half are recent."""
    ratings = [*HALF_STARS.ratings, None, None]
    return [
        (f"u{rng.randrange(30)}", rng.choice(MOVIES).movie_id, rng.choice(ratings), now - rng.randrange(days * DAY_MS))
        for days in rng.choices([9, 70, 400, 400], k=count)
    ]


def whole(client, query):
    """By page numbers, which must give what the cursors do."""
    first = page = client.get(f"/api/rankings?limit=5&{query}").json
    by_cursor, by_number = list(first["results"]), []
    while page["next"]:
        page = client.get(f"/api/rankings?limit=5&{query}&cursor={page['next']}").json
        by_cursor += page["results"]
    for number in range(1, first["total"] // 5 + 2):
        by_number += client.get(f"/api/rankings?limit=5&{query}&page={number}").json["results"]
    assert by_number == by_cursor
    assert [row["rank"] for row in by_number] == list(range(1, first["total"] + 1))
    return by_number


def assert_equals_a_recount(client, votes, now):
    recount = duckdb.connect()
    recount.register("events", pa.table(list(zip(*votes, strict=True)), ["who", "movie", "rating", "time_ms"]))
    today = {"today": now // DAY_MS}
    for movie in MOVIES:
        served = client.get(f"/api/movies/{movie.movie_id}/timeline").json["results"]
        months = recount.execute(MONTHS, today | {"movie": movie.movie_id}).fetchall()
        assert [tuple(month.values()) for month in served] == [
            (*row[:2], pytest.approx(row[2], abs=1e-4)) for row in months
        ]

    for (column, by), days in itertools.product(enumerate(["votes", "average", "trending"], 1), [None, 2, 30, 60]):
        window = days or (7 if by == "trending" else 10**6)
        rows = {row[0]: row for row in recount.execute(SCORES, today | {"days": window}).fetchall()}
        for query, passes in FILTERS.items():
            served = whole(client, f"{query}&by={by}" + (f"&days={days}" if days else ""))
            wanted = [rows[movie.movie_id] for movie in MOVIES if passes(movie) and movie.movie_id in rows]
            assert {row["movie_id"]: (row["count"], row["average"], row["score"]) for row in served} == {
                row[0]: pytest.approx((row[1], row[2], row[column]), abs=1e-4) for row in wanted
            }
            in_order = [rows[row["movie_id"]][column] for row in served]
            assert in_order == pytest.approx(sorted(in_order, reverse=True), abs=1e-6)


def test_after_the_stream_after_some_days_and_after_a_batch(spark, either_site, monkeypatch):
    site, rng, now = either_site, random.Random(0), now_ms()
    monkeypatch.setattr("reelrank.serving.catalogue.memory_ranking.now_ms", lambda: now)
    load(site.runtime.master, MOVIES, votes := random_votes(rng, 500, now))
    rebuild(spark, site.runtime)
    client = create_app(site.settings).test_client()
    assert whole(client, "by=trending")  # from here on, the movies in memory must follow the stream

    for _ in range(5):
        site.send(*(streamed := random_votes(rng, 100, now)))
        site.drain()
        votes += streamed
    assert_equals_a_recount(client, votes, now)
    assert audit(spark, site.runtime.master, site.writer, site.log).differences == []

    now += 3 * DAY_MS
    assert_equals_a_recount(client, votes, now)
    rebuild(spark, site.runtime)
    assert_equals_a_recount(client, votes, now)
