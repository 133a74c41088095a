"""The redo record: what a run of log records does to a generation, as absolute values.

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
from reelrank.domain.times import now_ms
from reelrank.domain.votes import Excluded, version_steps, version_time_ms, vote_version, watch_version
from reelrank.eventlog.base import Record, furthest
from reelrank.serving import history
from reelrank.serving.generation import PROGRESS_KEY, Progress, TableName, Tables, read_exclusions
from reelrank.serving.keys import number_part, row_key
from reelrank.serving.rows import (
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
from reelrank.serving.store import MAX_VALUE_BYTES, Row, Table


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
    recounts: dict[str, Recount]  # by movie id
    new_items: list[str]  # first seen now, in a home that has no catalogue
    history_rows: dict[bytes, bytes]
    quarantined: list[Quarantined]
    progress: Progress


def plan(tables: Tables, progress: Progress, records: Sequence[Record], erased: ErasedUsers) -> Redo:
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
    tally = Tally(accepted, len(events) - accepted, dict(reasons))
    offsets = furthest(progress.offsets, {record.partition: record.offset + 1 for record in records})
    return Redo(
        recounts=_recount(tables, changes, current),
        new_items=sorted(new_items),
        history_rows=dict(history.live_row(entry, version) for entry, version in changes.items()),
        quarantined=quarantined,
        progress=Progress(offsets, progress.tally + tally, now_ms()),
    )


def plan_withdrawals(tables: Tables, progress: Progress, user_id: str, versions: history.Versions) -> Redo:
    """Of the votes that have these versions, without any event."""
    current: dict[history.Entry, int] = {
        (user_id, "votes", movie_id): version for movie_id, version in versions.items()
    }
    changes = {entry: vote_version(version_time_ms(version), None) for entry, version in current.items()}
    rows = dict(history.live_row(entry, version) for entry, version in changes.items())
    return Redo(_recount(tables, changes, current), [], rows, [], progress)


def apply(tables: Tables, redo: Redo) -> None:
    rows = new_rows()
    movies = read_movies(tables, redo.recounts)
    for movie_id in redo.new_items:
        movies[movie_id] = placeholder(movie_id)
        add_catalogue_rows(rows, movies[movie_id])

    old_keys: defaultdict[TableName, set[bytes]] = defaultdict(set)
    for movie_id, recount in redo.recounts.items():
        add_vote_rows(rows, movie_id, movies.get(movie_id), recount.histogram, tables.generation)
        old_keys[TableName.COUNTS].add(row_key(movie_id))
        if recount.ranked_as:
            old_keys[TableName.INDEX].add(row_key(movie_id))
            for _, name, key in ranking_keys(movies[movie_id], recount.ranked_as, tables.generation):
                old_keys[name].add(key)
    rows[TableName.QUARANTINE].update(map(quarantine_row, redo.quarantined))

    # New keys before old ones go, so a reader may see a movie twice but never miss it.
    for name, values in rows.items():
        tables[name].put(values)
    for name, keys in old_keys.items():
        tables[name].delete(keys - rows[name].keys())
    # History after the counts: a visitor who sees their vote also sees the chart that includes it.
    tables[TableName.HISTORY].put(redo.history_rows)
    save_progress(tables, redo.progress)


def quarantine_row(record: Quarantined) -> Row:
    return row_key(str(record.partition), number_part(record.offset)), msgspec.json.encode(record)


def save_progress(tables: Tables, progress: Progress) -> None:
    tables[TableName.STATE].put({PROGRESS_KEY: msgspec.json.encode(progress)})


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


_KEY = b"redo"
_CONTENT = msgspec.msgpack.Decoder(Redo | int)


class RedoSlot:
    """A record that is too large for one cell goes into parts, and the slot then holds their number.

    That number is written first and deleted last, so no part outlives it. If a part is missing, then the record was
    either never begun on or is wholly applied.
    """

    def __init__(self, state: Table) -> None:
        self._state = state
        self._part_keys: list[bytes] = []

    def save(self, record: Redo) -> None:
        content = msgspec.msgpack.encode(record)
        if len(content) <= MAX_VALUE_BYTES:
            self._state.put({_KEY: content})
            return
        parts = [content[start : start + MAX_VALUE_BYTES] for start in range(0, len(content), MAX_VALUE_BYTES)]
        self._part_keys = _part_keys(len(parts))
        self._state.put({_KEY: msgspec.msgpack.encode(len(parts))})
        self._state.put(dict(zip(self._part_keys, parts, strict=True)))

    def leftover(self) -> Redo | None:
        """What a crashed writer may have applied in part."""
        if (stored := self._state.get(_KEY)) is None:
            return None
        content: Redo | int = _CONTENT.decode(stored)
        if isinstance(content, Redo):
            return content
        self._part_keys = _part_keys(content)
        if len(parts := self._state.get_many(self._part_keys)) == content:
            return msgspec.msgpack.decode(b"".join(parts[key] for key in self._part_keys), type=Redo)
        self.clear()
        return None

    def clear(self) -> None:
        self._state.delete(self._part_keys)
        self._state.delete([_KEY])
        self._part_keys = []


def _part_keys(count: int) -> list[bytes]:
    return [row_key(_KEY.decode(), number_part(number)) for number in range(count)]
