"""The redo record: what one step does to a shard, as absolute values.

Applying a record twice is the same as applying it once, so a crash at any write is repaired by applying it again.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

import msgspec

from reelrank.domain.erasure import ErasedUsers
from reelrank.domain.errors import InvalidEvent, Reason
from reelrank.domain.events import Event, EventType, decode_event
from reelrank.domain.scale import Scale
from reelrank.domain.tally import Tally
from reelrank.domain.votes import Excluded, version_steps, version_time_ms, vote_version, watch_version
from reelrank.eventlog.base import Record
from reelrank.serving import history
from reelrank.serving.changes import change_row
from reelrank.serving.generation import TableName, Tables, read_exclusions
from reelrank.serving.keys import number_part, row_key
from reelrank.serving.rows import (
    RANKING_TABLES,
    Histogram,
    Scores,
    add_catalogue_rows,
    add_vote_rows,
    new_rows,
    placeholder,
    ranking_keys,
    read_histograms,
    read_movies,
    read_scores,
)
from reelrank.serving.store import Row, Stamp


class Quarantined(msgspec.Struct, frozen=True):
    """A malformed record. The next batch moves it to the quarantine of master data."""

    partition: int
    offset: int
    reason: str
    detail: str
    raw: str


class Recount(msgspec.Struct, frozen=True, array_like=True):
    histogram: Histogram
    ranked_as: Scores | None  # until now


class Redo(msgspec.Struct, frozen=True):
    recounts: dict[str, Recount] = {}  # by movie id
    new_items: list[str] = []  # first seen now, in a home that has no catalogue
    history_rows: dict[bytes, bytes] = {}
    quarantined: list[Quarantined] = []
    deletions: dict[TableName, list[bytes]] = {}


def plan(tables: Tables, records: Sequence[Record], erased: ErasedUsers) -> tuple[Redo, Tally]:
    """Reads the generation and changes nothing."""
    scale = tables.generation.scale
    events, quarantined = _decode(records, scale)
    reasons = Counter(row.reason for row in quarantined)
    if erased:
        kept = [event for event in events if not erased.covers(event.user_id, event.time_ms)]
        reasons += Counter({Reason.ERASED_USER.value: len(events) - len(kept)})
        events, quarantined = kept, [row for row in quarantined if not erased.covers_reject(row.raw)]
    counted = _not_excluded(tables, events)
    incoming = Counter(_entry_and_version(event, scale) for event in counted)
    winners: dict[history.Entry, int] = {}
    for entry, version in incoming:
        winners[entry] = max(version, winners.get(entry, version))
    current = history.current_versions(tables[TableName.HISTORY], winners)
    changes = {entry: version for entry, version in winners.items() if version > current.get(entry, -1)}

    new_items: set[str] = set()
    if not tables.generation.has_catalogue:
        mentioned = {event.movie_id for event in events if event.type is not EventType.WITHDRAWAL}
        new_items = mentioned - read_movies(tables, mentioned).keys()

    accepted = sum(version != current.get(entry) for entry, version in incoming) + len(events) - len(counted)
    rows = dict(history.live_row(entry, version) for entry, version in changes.items())
    redo = Redo(_recount(tables, changes, current), sorted(new_items), rows, quarantined)
    return redo, Tally(accepted, len(events) - accepted, dict(reasons))


def plan_withdrawals(tables: Tables, user_id: str, versions: history.Versions, latest_ms: int) -> Redo:
    """Of the votes that have these versions, without any event. None is dated after `latest_ms`."""
    current: dict[history.Entry, int] = {
        (user_id, "votes", movie_id): version for movie_id, version in versions.items()
    }
    changes = {entry: vote_version(min(version_time_ms(old), latest_ms), None) for entry, old in current.items()}
    rows = dict(history.live_row(entry, version) for entry, version in changes.items())
    return Redo(_recount(tables, changes, current), history_rows=rows)


def apply(tables: Tables, redo: Redo, stamp: Stamp) -> None:
    rows = new_rows()
    movies = read_movies(tables, redo.recounts)
    for movie_id in redo.new_items:
        movies[movie_id] = placeholder(movie_id)
        add_catalogue_rows(rows, movies[movie_id])

    old_keys = defaultdict(set, {name: set(keys) for name, keys in redo.deletions.items()})
    for movie_id, recount in redo.recounts.items():
        add_vote_rows(rows, movie_id, movies.get(movie_id), recount.histogram, tables.generation)
        old_keys[TableName.COUNTS].add(row_key(movie_id))
        if recount.ranked_as:
            old_keys[TableName.INDEX].add(row_key(movie_id))
            for by, key in ranking_keys(movies[movie_id], recount.ranked_as):
                old_keys[RANKING_TABLES[by]].add(key)
    rows[TableName.QUARANTINE].update(map(quarantine_row, redo.quarantined))
    histograms = {movie_id: recount.histogram for movie_id, recount in redo.recounts.items()}
    rows[TableName.STATE].update([change_row(stamp, histograms, redo.new_items)])

    # New keys before old ones go, so a reader may see a movie twice but never miss it.
    for name, values in rows.items():
        tables[name].put(values, stamp)
    for name, keys in old_keys.items():
        tables[name].delete(keys - rows[name].keys(), stamp)
    # History after the counts: a visitor who sees their vote also sees the chart that includes it.
    tables[TableName.HISTORY].put(redo.history_rows, stamp)


def quarantine_row(record: Quarantined) -> Row:
    return row_key(str(record.partition), number_part(record.offset)), msgspec.json.encode(record)


def _decode(records: Sequence[Record], scale: Scale) -> tuple[list[Event], list[Quarantined]]:
    events, quarantined = [], []
    for record in records:
        try:
            events.append(decode_event(record.payload, record.logged_ms, scale))
        except InvalidEvent as fault:
            quarantined.append(Quarantined(record.partition, record.offset, fault.reason, str(fault), record.excerpt()))
    return events, quarantined


def _not_excluded(tables: Tables, events: list[Event]) -> list[Event]:
    if not tables.generation.has_exclusions:
        return events
    excluded = Excluded(read_exclusions(tables))
    return [event for event in events if not excluded.covers(event.user_id, event.time_ms)]


def _entry_and_version(event: Event, scale: Scale) -> tuple[history.Entry, int]:
    if event.type is EventType.WATCH:
        return (event.user_id, "watches", event.movie_id), watch_version(event.time_ms)
    steps = None if event.rating is None else scale.steps(event.rating)
    return (event.user_id, "votes", event.movie_id), vote_version(event.time_ms, steps)


def _recount(
    tables: Tables, changes: dict[history.Entry, int], current: dict[history.Entry, int]
) -> dict[str, Recount]:
    votes = [entry for entry in changes if entry[1] == "votes"]
    histograms = read_histograms(tables, {movie_id for _, _, movie_id in votes})
    for entry in votes:
        for version, change in (current.get(entry), -1), (changes[entry], +1):
            if version is not None and (steps := version_steps(version)) is not None:
                histograms[entry[2]][steps] += change
    ranked_as = read_scores(tables, histograms)
    return {movie_id: Recount(histogram, ranked_as.get(movie_id)) for movie_id, histogram in histograms.items()}
