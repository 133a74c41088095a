"""A page of a ranking, by number or by cursor: the one way for the pages and the API.

The first pages of a genre's plain ranking are a scan of its keys. The movies in memory answer any other.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, groupby
from typing import Annotated, NamedTuple, cast

import msgspec

from reelrank.domain.movies import Movie
from reelrank.domain.scale import MICRO
from reelrank.domain.scores import Scores
from reelrank.serving.catalogue.memory_ranking import Entry, MemoryRanking, Position, RankingQuery
from reelrank.serving.catalogue.movie_table import MovieTable
from reelrank.serving.catalogue.segment_votes import SegmentTable
from reelrank.serving.cursors import BadCursor, CursorExpired, decode_cursor, encode_cursor
from reelrank.serving.schema.generation import RankBy, Tables
from reelrank.serving.schema.generation_pointer import Directory
from reelrank.serving.schema.movie_rows import RANKED_MOVIE, RANKING_TABLES, read_counts, read_movies, score_by
from reelrank.serving.schema.row_keys import HUNDREDTH, key_prefix, leading_parts, row_key, score_part
from reelrank.serving.store.base import NoSuchTable, Row, Store, Table, prefix_end

SCANNED_PLACES = 1000  # a page that ends beyond them comes from memory
MOST_KEYS = 3000  # as does one whose last hundredth would take a scan beyond so many keys

Hundredth = tuple[bytes, list[str]]  # what its keys begin with, and their movies' ids
ExactScores = Callable[[Sequence[str]], Iterable[tuple[Movie, Scores]]]  # of the ranked movies among these ids
Leaders = Callable[[RankingQuery, int], list[Entry] | None]  # so many from the top, if a scan can give them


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
    store: Store,
    table: MovieTable | SegmentTable,
    leaders: Leaders | None,
    query: RankingQuery,
    limit: int,
    cursor: str | None,
    page: int,
) -> Ranking:
    """A walk through a stored ranking stays in the generation where it began, for as long as that is kept."""
    last = decode_cursor(cursor, _Cursor) if cursor else None
    if last and last.ranking != _checksum(query):
        raise BadCursor
    if last and last.generation_id != table.generation.id and query.is_stored:
        return _retired_page(store, query, limit, last)
    in_memory = MemoryRanking(table, query)
    start = in_memory.count_through((last.score, last.key_id)) if last else (page - 1) * limit
    is_scanned = query.is_stored and query.min_votes <= 1 and start + limit <= SCANNED_PLACES
    scanned = leaders(query, start + limit) if leaders and is_scanned else None
    entries = in_memory.entries(start, limit) if scanned is None else scanned[start:]
    return _page(table.generation.id, query, entries, in_memory.total, has_more=start + limit < in_memory.total)


def scan_leaders(tables: Tables, table: MovieTable, query: RankingQuery, count: int) -> list[Entry] | None:
    """None if the last hundredth is too crowded, or if a step is moving keys away from the scores in `table`."""
    entries = scan_first(tables, table, query, count)
    return entries if [head.step for head in tables.heads()] == table.steps else None


def scan_first(tables: Tables, table: MovieTable, query: RankingQuery, count: int) -> list[Entry] | None:
    """The movies in memory tell in which hundredth the scan will end, so that it is one call."""
    in_memory, is_best = MemoryRanking(table, query), query.order == "best"
    if not (count := min(count, in_memory.total)):
        return []
    last = in_memory.entries(count - 1, 1)[0].position[0] // HUNDREDTH * HUNDREDTH
    if (keys := in_memory.count_through((last if is_best else last + HUNDREDTH, b""))) > MOST_KEYS:
        return None
    ranking, prefix = _table_of(tables, query), key_prefix(query.genre)
    if not is_best:
        return _in_order(_hundredths(ranking.scan(prefix, expected=keys + 1)), query, count, table.exact_scores)
    # Up from that hundredth: HBase passes delete markers several times faster forwards than in reverse.
    start = key_prefix(query.genre, score_part(last))
    top = _hundredths(reversed(list(ranking.scan(prefix, after=start, expected=keys + 1))))
    below = _hundredths(ranking.scan(prefix, after=start, reverse=True, expected=count))  # read only if a key is gone
    return _in_order(chain(top, below), query, count, table.exact_scores)


def scan_after(tables: Tables, query: RankingQuery, count: int, after: Position) -> list[Entry]:
    """From the store alone. Its ranks count from `after`."""

    def stored_scores(movie_ids: Sequence[str]) -> list[tuple[Movie, Scores]]:
        movies, counts = read_movies(tables, movie_ids), read_counts(tables, movie_ids)
        return [(movie, scores) for movie in movies.values() if (scores := counts[movie.movie_id].scores)]

    start, is_best = key_prefix(query.genre, score_part(after[0])), query.order == "best"
    rows = _table_of(tables, query).scan(
        key_prefix(query.genre), after=prefix_end(start) if is_best else start, reverse=is_best, expected=2 * count
    )
    return _in_order(_hundredths(rows), query, count, stored_scores, after)


def _table_of(tables: Tables, query: RankingQuery) -> Table:
    return tables[RANKING_TABLES[cast(RankBy, query.by)]]


def _hundredths(rows: Iterable[Row]) -> Iterator[Hundredth]:
    for prefix, own in groupby(rows, lambda row: leading_parts(row[0], 2)):
        yield prefix, [RANKED_MOVIE.decode(value).movie_id for _, value in own]


def _in_order(
    hundredths: Iterable[Hundredth],
    query: RankingQuery,
    count: int,
    exact_scores: ExactScores,
    after: Position | None = None,
) -> list[Entry]:
    """A key has its score only to a hundredth. So this takes whole hundredths, and orders their movies itself."""
    by, is_best = cast(RankBy, query.by), query.order == "best"
    found: dict[Position, tuple[Movie, Scores]] = {}
    for prefix, movie_ids in hundredths:
        for movie, scores in exact_scores(movie_ids):
            position = score_by(scores, by), row_key(movie.key_id)
            is_current = prefix == key_prefix(query.genre, score_part(position[0]))  # a moving movie has two keys
            is_beyond = not after or (position < after if is_best else position > after)
            if is_current and is_beyond and scores.count >= query.min_votes:
                found[position] = movie, scores
        if len(found) >= count:
            break
    return [
        Entry(rank, movie, scores.count, scores.average_micro / MICRO, position[0] / MICRO, position)
        for rank, (position, (movie, scores)) in enumerate(sorted(found.items(), reverse=is_best)[:count], 1)
    ]


def _retired_page(store: Store, query: RankingQuery, limit: int, last: _Cursor) -> Ranking:
    with suppress(NoSuchTable):
        if generation := Directory(store).find(last.generation_id):
            found = scan_after(Tables(store, generation), query, limit + 1, (last.score, last.key_id))
            entries = [entry._replace(rank=last.rank + entry.rank) for entry in found[:limit]]
            total = max(last.total, last.rank + len(found))
            return _page(generation.id, query, entries, total, has_more=len(found) > limit)
    raise CursorExpired


def _checksum(query: RankingQuery) -> int:
    return zlib.crc32(repr(query).encode())


def _page(generation_id: str, query: RankingQuery, entries: list[Entry], total: int, *, has_more: bool) -> Ranking:
    if not (entries and has_more):
        return Ranking(entries, None, total)
    last = _Cursor(generation_id, _checksum(query), *entries[-1].position, entries[-1].rank, total)
    return Ranking(entries, encode_cursor(last), total)
