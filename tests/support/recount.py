"""The figures of any events, counted in DuckDB. It shares no code and no method with hql/ or the stream."""

import duckdb

from reelrank.domain.events import Ban, Event
from tests.support.reference import only

_COUNTED = """
    WITH kept AS (
        SELECT * REPLACE (coalesce((SELECT target FROM aliases WHERE movie = votes.movie), movie) AS movie)
        FROM votes
        WHERE NOT EXISTS (FROM exclusions WHERE account = member AND since <= moment AND moment <= until)
    ),
    latest AS (SELECT DISTINCT ON (member, movie) * FROM kept ORDER BY moment DESC, rating DESC NULLS FIRST),
    standing AS (SELECT DISTINCT ON (account) * FROM bans ORDER BY moment DESC, banned)
    SELECT movie, list(rating ORDER BY rating), sum(rating * 1000000)::BIGINT
    FROM latest
    WHERE rating IS NOT NULL AND member NOT IN (SELECT account FROM standing WHERE banned)
    GROUP BY movie
"""


def recount(events, exclusions, aliases):
    """By movie id: the ratings that count, lowest first, and their sum in millionths."""
    votes = [one for one in only(Event, events) if one.type in ("rating", "withdrawal")]
    inputs = {
        "votes": (
            "member TEXT, movie TEXT, rating DOUBLE, moment BIGINT",
            [(one.user_id, one.movie_id, one.rating if one.type == "rating" else None, one.time_ms) for one in votes],
        ),
        "bans": (
            "account TEXT, banned BOOLEAN, moment BIGINT",
            [(ban.user_id, ban.banned, ban.time_ms) for ban in only(Ban, events)],
        ),
        "exclusions": ("account TEXT, since BIGINT, until BIGINT", exclusions),
        "aliases": ("movie TEXT, target TEXT", list(aliases.items())),
    }
    with duckdb.connect() as engine:
        for name, (columns, rows) in inputs.items():
            engine.execute(f"CREATE TABLE {name} ({columns})")
            for row in rows:
                engine.table(name).insert(list(row))
        return {movie: (ratings, total) for movie, ratings, total in engine.execute(_COUNTED).fetchall()}
