"""The redo record: what one step does to a shard, as absolute values.

Applying a record reads nothing, and doing it twice is the same as once. So whoever finds it can finish the step.
"""

from collections import defaultdict
from functools import partial

import msgspec

from reelrank.domain.movies import Movie, MovieState
from reelrank.domain.scores import Scores
from reelrank.domain.standing import Standing
from reelrank.serving.schema.generation import TableName, Tables
from reelrank.serving.schema.movie_rows import (
    ALL_GENRES,
    RANKING_TABLES,
    Counts,
    Histogram,
    KeyScores,
    Rows,
    add_catalogue_rows,
    add_index_row,
    add_ranking_keys,
    add_vote_rows,
    key_scores,
    new_rows,
)
from reelrank.serving.schema.row_keys import number_part, row_key
from reelrank.serving.schema.standings import standing_rows
from reelrank.serving.schema.step_changes import change_row
from reelrank.serving.schema.timelines import Timeline
from reelrank.serving.store.base import Row, Stamp, side_by_side


class Quarantined(msgspec.Struct, frozen=True):
    """A malformed record. The next batch moves it to the quarantine of master data."""

    partition: int
    offset: int
    reason: str
    detail: str
    raw: str


class Recount(msgspec.Struct, frozen=True, array_like=True):
    """Each movie is only as much of one as a ranking needs, and None if it is not ranked."""

    histogram: Histogram
    scores: Scores | None
    timeline: Timeline
    ranked_as: KeyScores | None  # until now
    movie: Movie | None
    before_edit: Movie | None


class Redo(msgspec.Struct, frozen=True):
    recounts: dict[str, Recount] = {}  # by movie id
    breakdown_rows: dict[bytes, bytes] = {}
    standings: dict[str, Standing] = {}  # by user id
    movies: list[MovieState] = []  # each has a recount
    history_rows: dict[bytes, bytes] = {}
    quarantined: list[Quarantined] = []
    deletions: dict[TableName, list[bytes]] = {}


def apply(tables: Tables, redo: Redo, stamp: Stamp) -> None:
    rows, ranked_before = new_rows(), new_rows()
    for movie in redo.movies:
        add_catalogue_rows(rows, movie)
    old_keys = defaultdict(set, {name: set(keys) for name, keys in redo.deletions.items()})
    timelines: dict[bytes, bytes] = {}
    for movie_id, recount in redo.recounts.items():
        add_vote_rows(rows, movie_id, recount.movie, recount.histogram, recount.scores)
        _add_rankings(rows, ranked_before, recount)
        timelines |= recount.timeline.rows(movie_id)
        if not recount.scores:
            old_keys[TableName.COUNTS].add(row_key(movie_id))
    for name, before in ranked_before.items():  # a key that stays where it is, is neither written nor deleted
        old_keys[name].update(before.keys() - rows[name].keys())
        rows[name] = {key: row for key, row in rows[name].items() if row != before.get(key)}
    rows[TableName.QUARANTINE].update(map(quarantine_row, redo.quarantined))
    counts = {movie_id: Counts(recount.histogram, recount.scores) for movie_id, recount in redo.recounts.items()}
    days = {movie_id: recount.timeline.days for movie_id, recount in redo.recounts.items()}
    rows[TableName.STATE].update([change_row(stamp, counts, days, redo.movies)])
    for name, own in (
        (TableName.TIMELINES, timelines),
        (TableName.BREAKDOWNS, redo.breakdown_rows),
        (TableName.STATE, standing_rows(redo.standings, stamp.shard)),
    ):
        rows[name].update({key: row for key, row in own.items() if row})
        old_keys[name].update(key for key, row in own.items() if not row)

    # A ranking names only movies that can be read. New keys come before old ones go, so a reader may see a movie twice
    # but never miss it.
    puts = {name: partial(tables[name].put, values, stamp) for name, values in rows.items() if values}
    ranking_puts = [puts.pop(name) for name in RANKING_TABLES.values() if name in puts]
    stale = {name: keys - rows[name].keys() for name, keys in old_keys.items()}
    deletes = [partial(tables[name].delete, keys, stamp) for name, keys in stale.items() if keys]
    for calls in list(puts.values()), ranking_puts, deletes:
        side_by_side(tables.store, calls)
    # History after the counts: a visitor who sees their vote also sees the chart that includes it.
    tables[TableName.HISTORY].put(redo.history_rows, stamp)


def _add_rankings(rows: Rows, before: Rows, recount: Recount) -> None:
    """The keys that it will have and those that it has had, apart from the rankings in which it does not move."""
    was, old_movie = recount.ranked_as or {}, recount.before_edit or recount.movie
    will_be = key_scores(recount.scores) if recount.scores else {}
    staying = set() if recount.before_edit else was.items() & will_be.items()
    if was and old_movie:
        add_index_row(before, old_movie.movie_id, was)
    for own, movie, ranked_as in (rows, recount.movie, will_be), (before, old_movie, was):
        if movie and (moving := dict(ranked_as.items() - staying)):
            add_ranking_keys(own, (ALL_GENRES, *movie.genres), movie, moving)


def quarantine_row(record: Quarantined) -> Row:
    return row_key(str(record.partition), number_part(record.offset)), msgspec.json.encode(record)
