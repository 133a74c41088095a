"""The figures of any events, counted in DuckDB. It shares no code and no method with hql/ or the stream."""

import json

import duckdb

from reelrank.domain.events import Ban, Event, Profile
from tests.support.reference import only

_VOTES = """
    WITH named AS (
        SELECT
            * REPLACE (coalesce((SELECT target FROM aliases WHERE movie = votes.movie), movie) AS movie),
            EXISTS (FROM exclusions WHERE account = member AND since <= moment AND moment <= until) AS is_excluded
        FROM votes
    ),
    latest AS (
        SELECT DISTINCT ON (member, movie) * FROM named WHERE NOT is_excluded
        ORDER BY moment DESC, rating DESC NULLS FIRST
    ),
    standing AS (SELECT DISTINCT ON (account) * FROM bans ORDER BY moment DESC, banned),
    given AS (
        SELECT *, member IN (SELECT account FROM standing WHERE banned) AS is_banned
        FROM latest WHERE rating IS NOT NULL
    )
"""
_COUNTED = """
    SELECT movie, list(rating ORDER BY rating), sum(rating * 1000000)::BIGINT
    FROM given WHERE NOT is_banned GROUP BY movie
"""
_BY_SEGMENT = """,
    profile AS (
        SELECT DISTINCT ON (account, field) *, value::JSON ->> '$' AS word FROM profiles
        ORDER BY moment DESC, value = 'null' DESC, value DESC
    ),
    aged AS (
        SELECT *, CASE field WHEN 'age' THEN try_cast(word AS INT) ELSE $year - try_cast(word AS INT) END AS years
        FROM profile WHERE field IN ('age', 'birth_year') AND word IS NOT NULL
    ),
    bands(youngest, band) AS (
        VALUES (0, 'under 18'), (18, '18-24'), (25, '25-34'), (35, '35-44'), (45, '45-54'), (55, '55-64'),
            (65, '65 and over')
    ),
    places AS (
        (
            SELECT DISTINCT ON (account) account, 'age' AS field, band AS word
            FROM aged JOIN bands ON word = band OR years BETWEEN youngest AND 130
            ORDER BY moment DESC, aged.field DESC, youngest DESC
        )
        UNION ALL SELECT account, field, word FROM profile WHERE field <> 'age' AND word IS NOT NULL
    )
    SELECT (field, word, movie), list(rating ORDER BY rating)
    FROM given JOIN places ON account = member
    WHERE NOT is_banned AND field IN $fields
    GROUP BY ALL
"""
_LEFT_OUT = """
    SELECT ('banned', movie), count(*) FROM given WHERE is_banned GROUP BY ALL
    UNION ALL
    SELECT ('excluded', movie), count(DISTINCT member) FROM named
    WHERE is_excluded AND rating IS NOT NULL AND NOT EXISTS (
        FROM latest WHERE (latest.member, latest.movie) = (named.member, named.movie) AND latest.moment > named.moment
    )
    GROUP BY ALL
"""


def recount(*data):
    """By movie id: the ratings that count, lowest first, and their sum in millionths."""
    return {movie: (ratings, total) for movie, ratings, total in _query(_COUNTED, *data)}


def recount_by_segment(*data, fields, year):
    """By field, segment and movie id: the ratings, lowest first."""
    return dict(_query(_BY_SEGMENT, *data, fields=fields, year=year))


def recount_left_out(*data):
    """By reason and movie id."""
    return dict(_query(_LEFT_OUT, *data))


def _query(query, events, exclusions, aliases, **parameters):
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
        "profiles": (
            "account TEXT, field TEXT, value TEXT, moment BIGINT",
            [
                (one.user_id, name, json.dumps(value, ensure_ascii=False), one.time_ms)
                for one in only(Profile, events)
                for name, value in one.fields.items()
            ],
        ),
        "exclusions": ("account TEXT, since BIGINT, until BIGINT", exclusions),
        "aliases": ("movie TEXT, target TEXT", list(aliases.items())),
    }
    with duckdb.connect() as engine:
        for name, (columns, rows) in inputs.items():
            engine.execute(f"CREATE TABLE {name} ({columns})")
            for row in rows:
                engine.table(name).insert(list(row))
        return engine.execute(_VOTES + query, parameters).fetchall()
