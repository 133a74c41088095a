"""A page of a ranking, by number or by cursor: the one way for the pages and the API.

The first pages of a genre's plain ranking are a scan of its keys. The movies in memory answer any other.
"""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby, takewhile
from typing import Annotated, NamedTuple, cast

import msgspec
import numpy as np

from reelrank.domain.movies import Movie
from reelrank.domain.scale import MICRO
from reelrank.domain.scores import Scores
from reelrank.serving.catalogue.columns import Array
from reelrank.serving.catalogue.memory_ranking import Entry, MemoryRanking, Position, RankingQuery, key_in_memory
from reelrank.serving.catalogue.movie_table import MovieTable
from reelrank.serving.catalogue.segment_votes import SegmentTable
from reelrank.serving.cursors import BadCursor, CursorExpired, decode_cursor, encode_cursor
from reelrank.serving.schema.generation import RankBy, Tables
from reelrank.serving.schema.generation_pointer import Generations
from reelrank.serving.schema.movie_rows import RANKED_MOVIE, RANKING_TABLES, read_counts, read_movies
from reelrank.serving.schema.row_keys import (
    HUNDREDTH,
    key_parts,
    key_prefix,
    leading_parts,
    row_key,
    score_of_part,
    score_part,
)
from reelrank.serving.store.base import NoSuchTable, Row, Store, Table, prefix_end

SCANNED_PLACES = 1000  # a page that ends beyond them comes from memory
MOST_KEYS = 3000  # as does one whose last hundredth would take a scan beyond so many keys


class Ranking(NamedTuple):
    results: list[Entry]
    next: str | None
    total: int


class _Cursor(msgspec.Struct, array_like=True, forbid_unknown_fields=True):
    generation_id: str
    ranking: int  # `_checksum` of its query
    score: Annotated[int, msgspec.Meta(ge=0, le=10**13)]
    key_id: bytes
    rank: int
    total: int


def ranking_page(
    tables: Tables,
    table: MovieTable | SegmentTable,
    query: RankingQuery,
    limit: int,
    cursor: str | None,
    page: int,
    *,
    may_scan: bool,
) -> Ranking:
    """A walk through a stored ranking stays in the generation where it began, for as long as that is kept."""
    last = decode_cursor(cursor, _Cursor) if cursor else None
    if last and last.ranking != _checksum(query):
        raise BadCursor
    if last and last.generation_id != table.generation.id and query.is_stored:
        return _retired_page(tables.store, query, limit, last)
    in_memory = MemoryRanking(table, query)
    start = in_memory.count_through((last.score, last.key_id)) if last else (page - 1) * limit
    is_scanned = may_scan and query.is_stored and query.min_votes <= 1 and start + limit <= SCANNED_PLACES
    # A stored ranking is of no segment.
    scanned = scan_leaders(tables, cast(MovieTable, table), query, start + limit) if is_scanned else None
    entries = in_memory.entries(start, limit) if scanned is None else scanned[start:]
    return _page(table.generation.id, query, entries, in_memory.total, has_more=start + limit < in_memory.total)


def scan_leaders(tables: Tables, table: MovieTable, query: RankingQuery, count: int) -> list[Entry] | None:
    """None if the last hundredth is too crowded, or if a step is moving keys away from the scores in `table`.

    The movies in memory tell in which hundredth the scan will end, so that it is one call.
    """
    in_memory, is_best = MemoryRanking(table, query), query.order == "best"
    if not (count := min(count, in_memory.total)):
        return []
    last = in_memory.entries(count - 1, 1)[0].position[0] // HUNDREDTH * HUNDREDTH
    if (keys := in_memory.count_through((last if is_best else last + HUNDREDTH, b""))) > MOST_KEYS:
        return None
    found = _scan_through(tables, table, query, last, keys)
    if [head.step for head in tables.heads()] != table.steps:
        return None
    entries = in_memory.entries_among(np.isin(in_memory.placed(keys), found, assume_unique=True), count)
    if len(entries) < count:  # a key is gone
        edge = (last - 1, b"\xff") if is_best else (last + HUNDREDTH, b"")
        entries += scan_after(tables, query, count - len(entries), edge, len(entries))
    return entries


def _scan_through(tables: Tables, table: MovieTable, query: RankingQuery, last: int, keys: int) -> Array:
    """The keys from the query's end of the ranking through the hundredth `last`, as `key_in_memory` has them."""
    ranking, prefix = _table_of(tables, query), key_prefix(query.genre)
    if query.order == "best":  # up from there: HBase passes delete markers several times faster forwards
        rows = ranking.scan(prefix, after=key_prefix(query.genre, score_part(last)), expected=keys + 1)
    else:
        end = key_prefix(query.genre, score_part(last + HUNDREDTH))
        rows = takewhile(lambda row: row[0] < end, ranking.scan(prefix, expected=keys + 1))
    places = table.fields.places
    found = [key_in_memory(score, places[one]) for score, own in _hundredths(rows) for one in own if one in places]
    return np.array(found, np.int64)


def scan_after(tables: Tables, query: RankingQuery, count: int, after: Position, rank: int = 0) -> list[Entry]:
    """From the store alone. `rank` is that of the movie at `after`.

    A key has its score only to a hundredth. So this takes whole hundredths, and orders their movies itself.
    """
    start, is_best = key_prefix(query.genre, score_part(after[0])), query.order == "best"
    rows = _table_of(tables, query).scan(
        key_prefix(query.genre), after=prefix_end(start) if is_best else start, reverse=is_best, expected=2 * count
    )
    found: dict[Position, tuple[Movie, Scores]] = {}
    for hundredth, movie_ids in _hundredths(rows):
        counts = read_counts(tables, movie_ids)
        for movie in read_movies(tables, movie_ids).values():
            if (scores := counts[movie.movie_id].scores) and scores.count >= query.min_votes:
                score = scores.average_micro if query.by == "average" else scores.weighted_micro
                position = score, row_key(movie.key_id)
                is_current = 0 <= score - hundredth < HUNDREDTH  # a moving movie has two keys
                if is_current and (position < after if is_best else position > after):
                    found[position] = movie, scores
        if len(found) >= count:
            break
    return [
        Entry(place, movie, scores.count, scores.average_micro / MICRO, position[0] / MICRO, position)
        for place, (position, (movie, scores)) in enumerate(sorted(found.items(), reverse=is_best)[:count], rank + 1)
    ]


def _table_of(tables: Tables, query: RankingQuery) -> Table:
    return tables[RANKING_TABLES[cast(RankBy, query.by)]]


def _hundredths(rows: Iterable[Row]) -> Iterator[tuple[int, list[str]]]:
    """Each score that the keys have, and their movies' ids."""
    for prefix, own in groupby(rows, lambda row: leading_parts(row[0], 2)):
        yield score_of_part(key_parts(prefix)[1]), [RANKED_MOVIE.decode(value).movie_id for _, value in own]


def _retired_page(store: Store, query: RankingQuery, limit: int, last: _Cursor) -> Ranking:
    with suppress(NoSuchTable):
        if generation := Generations(store).find(last.generation_id):
            found = scan_after(Tables(store, generation), query, limit + 1, (last.score, last.key_id), last.rank)
            total = max(last.total, last.rank + len(found))
            return _page(generation.id, query, found[:limit], total, has_more=len(found) > limit)
    raise CursorExpired


def _checksum(query: RankingQuery) -> int:
    return zlib.crc32(repr(query).encode())


def _page(generation_id: str, query: RankingQuery, entries: list[Entry], total: int, *, has_more: bool) -> Ranking:
    if not (entries and has_more):
        return Ranking(entries, None, total)
    last = _Cursor(generation_id, _checksum(query), *entries[-1].position, entries[-1].rank, total)
    return Ranking(entries, encode_cursor(last), total)
