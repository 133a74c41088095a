"""A page of a ranking, by number or by cursor. For a genre's plain ranking, the best are a reverse scan of the store.

The movies in memory answer any other. They also do once the stream has left many delete markers on HBase, which a scan
must read past until the next batch.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, cast

import msgspec

from reelrank.domain.scale import MICRO
from reelrank.serving.charts import Chart, Entry, Order, RankingQuery
from reelrank.serving.cursors import BadCursor, CursorExpired, decode_cursor, encode_cursor
from reelrank.serving.directory import Directory
from reelrank.serving.generation import RankBy, Tables
from reelrank.serving.keys import key_prefix, split_score
from reelrank.serving.movie_table import MovieTable, SortBy
from reelrank.serving.rows import RANKED_MOVIE, RANKING_TABLES, RankedMovie, displayed, ranking_key
from reelrank.serving.store import NoSuchTable, Store

MOST_MOVES = 1000  # on HBase, their markers double the time of a scan

Rows = list[tuple[bytes, RankedMovie]]  # each with its key
Scan = Callable[[RankingQuery, int, bytes | None], Rows]  # `scan`, of certain tables


class Ranked(msgspec.Struct, frozen=True, gc=False):
    """`score` is what the ranking is ordered by. With `days`, the figures are those of the votes of those days."""

    rank: int
    movie_id: str
    title: str
    year: int | None
    count: int
    average: float | None
    score: float


class Ranking(NamedTuple):
    results: list[Ranked]
    next: str | None
    total: int


class _Place(msgspec.Struct, array_like=True, forbid_unknown_fields=True):
    generation_id: str
    order: Order
    by: SortBy
    last_key: bytes
    rank: int = 0
    total: int = 0


def ranking_page(
    live: Tables, table: MovieTable, query: RankingQuery, limit: int, cursor: str | None, page: int, scan_live: Scan
) -> Ranking:
    """A walk through a stored ranking stays in the generation where it began, for as long as that is kept."""
    place = decode_cursor(cursor, _Place) if cursor else None
    if place and (
        (place.order, place.by) != (query.order, query.by) or not place.last_key.startswith(key_prefix(query.genre))
    ):
        raise BadCursor
    if place and place.generation_id != live.generation.id and query.is_stored:
        rows = _scan_retired(live.store, place.generation_id, query, limit + 1, place.last_key)
        return _of_rows(place.generation_id, query, rows, limit, place.rank, place.total)
    chart, has_many_markers = Chart(table, query), live.store.is_remote and table.events_applied > MOST_MOVES
    start = chart.count_through(*_sort_key(query, place)) if place else (page - 1) * limit
    if query.is_stored and query.min_votes <= 1 and (place or page == 1) and not has_many_markers:
        rows = scan_live(query, limit + 1, place.last_key if place else None)
        return _of_rows(live.generation.id, query, rows, limit, start, chart.total)
    entries, following = chart.entries(start, limit), None
    if start + limit < chart.total:
        last_key = ranking_key(query.genre, entries[-1].sort_key, entries[-1].movie)
        following = encode_cursor(
            _Place(live.generation.id, query.order, query.by, last_key, start + limit, chart.total)
        )
    return Ranking(list(map(_of_entry, entries)), following, chart.total)


def scan(tables: Tables, query: RankingQuery, limit: int, after: bytes | None) -> Rows:
    table = tables[RANKING_TABLES[cast(RankBy, query.by)]]
    found: dict[str, tuple[bytes, RankedMovie]] = {}
    for key, value in table.scan(key_prefix(query.genre), after=after, reverse=query.order == "best", expected=limit):
        if (movie := RANKED_MOVIE.decode(value)).count >= query.min_votes:
            found.setdefault(movie.movie_id, (key, movie))  # while a movie moves it has two keys
            if len(found) == limit:
                break
    return list(found.values())


def _of_rows(generation_id: str, query: RankingQuery, rows: Rows, limit: int, start: int, total: int) -> Ranking:
    results = [Ranked(rank, *msgspec.structs.astuple(row)) for rank, (_, row) in enumerate(rows[:limit], start + 1)]
    total = max(total, start + len(rows))
    if len(rows) <= limit:
        return Ranking(results, None, total)
    following = _Place(generation_id, query.order, query.by, rows[limit - 1][0], start + limit, total)
    return Ranking(results, encode_cursor(following), total)


def _of_entry(entry: Entry) -> Ranked:
    rank, movie, votes, average, score, _ = entry
    shown = None if average is None else displayed(round(average * MICRO))
    return Ranked(rank, movie.movie_id, movie.title, movie.year, votes, shown, displayed(round(score * MICRO)))


def _sort_key(query: RankingQuery, place: _Place) -> tuple[int, bytes]:
    if (found := split_score(place.last_key.removeprefix(key_prefix(query.genre)))) is None:
        raise BadCursor
    return found


def _scan_retired(store: Store, generation_id: str, query: RankingQuery, limit: int, after: bytes | None) -> Rows:
    with suppress(NoSuchTable):
        if generation := Directory(store).find(generation_id):
            return scan(Tables(store, generation), query, limit, after)
    raise CursorExpired
