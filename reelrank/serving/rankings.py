"""Reading the rankings: the best are a reverse scan, the worst a forward one.

With `min_votes`, a scan would pass every movie that has a few perfect votes, so the movies in memory answer instead.
They also do once the stream has left many delete markers on HBase, which a scan must read past until the next batch.
"""

from contextlib import suppress
from typing import Literal, NamedTuple

import msgspec

from reelrank.serving.cursors import BadCursor, CursorExpired, Page, decode_cursor, encode_cursor
from reelrank.serving.directory import Directory
from reelrank.serving.follower import Follower
from reelrank.serving.generation import RankBy, Tables
from reelrank.serving.keys import key_prefix, split_score
from reelrank.serving.movie_table import MovieTable
from reelrank.serving.rows import (
    ALL_GENRES,
    RANKED_MOVIE,
    RANKING_TABLES,
    RankedMovie,
    ranked_movie,
    ranking_key,
)
from reelrank.serving.store import NoSuchTable, Store

Order = Literal["best", "worst"]

_Row = tuple[bytes, RankedMovie]  # with its key

TOP_PLACES = 250
MOST_MOVES = 1000  # on HBase, their markers double the time of a scan


class RankingQuery(NamedTuple):
    genre: str = ALL_GENRES
    order: Order = "best"
    by: RankBy = "weighted"
    min_votes: int = 1


class _Place(msgspec.Struct, array_like=True, forbid_unknown_fields=True):
    generation_id: str
    order: Order
    by: RankBy
    last_key: bytes


def ranking_page(
    live: Tables, follower: Follower, query: RankingQuery, limit: int, cursor: str | None
) -> Page[RankedMovie]:
    """A walk stays in the generation where it began, for as long as that is kept."""
    generation_id, after = live.generation.id, None
    if cursor:
        place = decode_cursor(cursor, _Place)
        generation_id, after = place.generation_id, place.last_key
        if (place.order, place.by) != (query.order, query.by) or not after.startswith(key_prefix(query.genre)):
            raise BadCursor
    if generation_id != live.generation.id:
        rows = _scan_retired(live.store, generation_id, query, limit + 1, after)
    elif query.min_votes > 1 or _has_many_markers(live, follower):
        rows = look_up(follower.table(), query, limit + 1, after)
    else:
        rows = scan(live, query, limit + 1, after)
    if len(rows) <= limit:
        return Page([movie for _, movie in rows], None)
    following = _Place(generation_id, query.order, query.by, rows[limit - 1][0])
    return Page([movie for _, movie in rows[:limit]], encode_cursor(following))


def scan(tables: Tables, query: RankingQuery, limit: int, after: bytes | None) -> list[_Row]:
    table = tables[RANKING_TABLES[query.by]]
    found: dict[str, _Row] = {}
    for key, value in table.scan(key_prefix(query.genre), after=after, reverse=query.order == "best", expected=limit):
        if (movie := RANKED_MOVIE.decode(value)).count >= query.min_votes:
            found.setdefault(movie.movie_id, (key, movie))  # while a movie moves it has two keys
            if len(found) == limit:
                break
    return list(found.values())


def look_up(table: MovieTable, query: RankingQuery, limit: int, after: bytes | None) -> list[_Row]:
    """The same as `scan`."""
    genre, order, by, min_votes = query
    start = split_score(after.removeprefix(key_prefix(genre))) if after else None
    if after and not start:
        raise BadCursor
    return [
        (ranking_key(genre, scores.score_micro(by), movie), ranked_movie(movie, scores, by))
        for movie, scores in table.ranked(genre, by, min_votes, limit, reverse=order == "best", after=start)
    ]


def _has_many_markers(live: Tables, follower: Follower) -> bool:
    if live.store.is_remote and follower.events_applied <= MOST_MOVES:
        follower.recent()
    return live.store.is_remote and follower.events_applied > MOST_MOVES


def _scan_retired(store: Store, generation_id: str, query: RankingQuery, limit: int, after: bytes | None) -> list[_Row]:
    with suppress(NoSuchTable):
        if generation := Directory(store).find(generation_id):
            return scan(Tables(store, generation), query, limit, after)
    raise CursorExpired
