"""Reading the rankings: the best are a reverse scan, the worst a forward one."""

from itertools import islice
from typing import Literal, NamedTuple

import msgspec

from reelrank.serving.cursors import BadCursor, CursorExpired, Page, decode_cursor, encode_cursor
from reelrank.serving.directory import Directory
from reelrank.serving.generation import RankBy, TableName, Tables
from reelrank.serving.keys import key_prefix
from reelrank.serving.rows import ALL_GENRES, RANKED_MOVIE, Movie, RankedMovie, Scores, ranking, ranking_key
from reelrank.serving.store import NoSuchTable, Store

Order = Literal["best", "worst"]

TOP_PLACES = 250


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


def first_page(tables: Tables, query: RankingQuery, limit: int) -> Page[RankedMovie]:
    return _page(tables, query, limit, None)


def next_page(store: Store, query: RankingQuery, limit: int, cursor: str) -> Page[RankedMovie]:
    """A walk stays in the generation where it began, for as long as that is kept."""
    place = decode_cursor(cursor, _Place)
    if (place.order, place.by) != (query.order, query.by) or not place.last_key.startswith(key_prefix(query.genre)):
        raise BadCursor
    if (generation := Directory(store).find(place.generation_id)) is None:
        raise CursorExpired
    try:
        return _page(Tables(store, generation), query, limit, place.last_key)
    except NoSuchTable:
        raise CursorExpired from None


def top_place(tables: Tables, movie: Movie, scores: Scores, genre: str) -> int | None:
    """The movie's place by weighted score, if it is among the genre's `TOP_PLACES`."""
    key = ranking_key(genre, scores.weighted_micro, movie)
    above = tables[TableName.WEIGHTED].scan(key_prefix(genre), after=key, expected=TOP_PLACES + 1)
    rivals = {RANKED_MOVIE.decode(value).movie_id for _, value in islice(above, TOP_PLACES + 1)} - {movie.movie_id}
    return len(rivals) + 1 if len(rivals) < TOP_PLACES else None


def _page(tables: Tables, query: RankingQuery, limit: int, after: bytes | None) -> Page[RankedMovie]:
    threshold = max(
        (threshold for threshold in tables.generation.thresholds[query.by] if threshold <= query.min_votes), default=1
    )
    name, head = ranking(query.by, threshold)
    # Between thresholds, some rows fall short.
    expected = limit + 1 + (limit // 2 if query.min_votes > threshold else 0)
    rows = tables[name].scan(
        head + key_prefix(query.genre), after=after and head + after, reverse=query.order == "best", expected=expected
    )
    # While a movie moves it has two keys. Its second occurrence is dropped.
    found: dict[str, RankedMovie] = {}
    last_key = b""
    for key, value in rows:
        movie = RANKED_MOVIE.decode(value)
        if movie.count >= query.min_votes and movie.movie_id not in found:
            if len(found) == limit:
                place = _Place(tables.generation.id, query.order, query.by, last_key.removeprefix(head))
                return Page(list(found.values()), encode_cursor(place))
            found[movie.movie_id], last_key = movie, key
    return Page(list(found.values()), None)
