"""From a topic's records to the log's events."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from reelrank.data_prep.options import ReadOptions
from reelrank.data_prep.parse.headers import TIME_FIELDS
from reelrank.domain.errors import InvalidEvent
from reelrank.domain.events import Logged
from reelrank.domain.times import DAY_MS
from reelrank.eventlog.base import Record
from reelrank.features.follow.columns import Reading, Recogniser
from reelrank.features.follow.envelope import logged_ms, read_change
from reelrank.features.follow.fields import MovieFields, UserFields, check_movies, check_users
from reelrank.features.follow.ordering import Dating, Moment
from reelrank.features.follow.rejections import Rejection
from reelrank.features.follow.rows import Entry, check_named, entries_of
from reelrank.features.follow.snapshots import Rivals
from reelrank.features.follow.votes import Vote, VoteChecker
from reelrank.serving.store.base import Store
from reelrank.warehouse.master.master_data import MasterData

_Draft = Vote | MovieFields | UserFields  # an event that lacks only its time


class Translator:
    def __init__(self, recogniser: Recogniser, options: ReadOptions, master: MasterData, store: Store) -> None:
        self.votes = VoteChecker(recogniser.topic, options, master)
        self._recogniser, self._master, self._store = recogniser, master, store
        self._date_order = options.date_order

    def translate(
        self, records: Sequence[Record], dating: Dating, *, has_partitions: bool
    ) -> tuple[list[Logged], list[Rejection]]:
        """Those of erased users give neither."""
        rejections: list[Rejection] = []
        entries = list(self._entries(records, rejections))
        drafts = self._drafts(entries, rejections)
        snapshots = [draft for entry, draft in drafts if _is_snapshot(entry) and isinstance(draft, Vote)]
        rivals, erased = Rivals(self._master, self._store, snapshots), self._master.erased.read()
        events: list[Logged] = []
        for entry, draft in drafts:
            change, record = entry.change, entry.change.record
            received_ms, key = logged_ms(record), (draft.user_id, draft.movie_id)
            stated_ms = draft.stated_ms if isinstance(draft, Vote) else None
            made_ms = change.time_ms if stated_ms is None else stated_ms
            if erased and erased.covers(draft.user_id, (stated_ms or 0) - DAY_MS if _is_snapshot(entry) else made_ms):
                continue
            if _is_snapshot(entry) and isinstance(draft, Vote) and stated_ms is not None:
                time_ms = rivals.time_of(draft, entry, is_again=dating.has_had_changes(record.partition))
                dated_ms: int | None = dating.of_snapshot(key, record.partition, min(time_ms, received_ms))
            else:
                # A row that takes a deleted one's place may lie in another partition, and must win if it ties.
                time_ms = min(made_ms, received_ms) - (has_partitions and change.kind == "delete")
                moment = Moment(made_ms, change.lsn, record.partition, entry.is_deletion)
                dated_ms = dating.of_change(key, moment, time_ms)
            try:
                events += () if dated_ms is None else [draft.event(dated_ms, max(dated_ms, received_ms))]
            except InvalidEvent as fault:
                rejections.append(Rejection(record, fault.reason, str(fault), entry))
        return events, [one for one in rejections if not (erased and erased.covers_reject(one.user_id()))]

    def _entries(self, records: Sequence[Record], rejections: list[Rejection]) -> Iterator[Entry]:
        for record in records:
            change = None
            try:
                for entry in entries_of(change, self._recogniser) if (change := read_change(record)) else ():
                    check_named(entry, self._recogniser.topic)
                    yield entry
            except InvalidEvent as fault:
                rejections.append(Rejection(record, fault.reason, str(fault), row=change.row if change else None))

    def _drafts(self, entries: Sequence[Entry], rejections: list[Rejection]) -> list[tuple[Entry, _Draft]]:
        """In their order. Those with the same columns are checked together."""
        groups: defaultdict[tuple[Reading, bool], list[int]] = defaultdict(list)
        for number, entry in enumerate(entries):
            groups[entry.reading, _states_its_time(entry)].append(number)
        drafts: list[_Draft | None] = [None] * len(entries)
        for (reading, is_dated), numbers in groups.items():
            for place, result in self._checked(reading.subject, [entries[number] for number in numbers], is_dated):
                if isinstance(result, Rejection):
                    rejections.append(result)
                else:
                    drafts[numbers[place]] = result
        return [(entry, draft) for entry, draft in zip(entries, drafts, strict=True) if draft]

    def _checked(self, subject: str, alike: list[Entry], is_dated: bool) -> Iterator[tuple[int, _Draft | Rejection]]:
        if subject == "ratings":
            return self.votes(alike, is_dated=is_dated)
        if subject == "users":
            return check_users(alike)
        return check_movies(alike, self._recogniser.choices.kinds, self._date_order)


def _is_snapshot(entry: Entry) -> bool:
    return entry.change.kind == "snapshot"


def _states_its_time(entry: Entry) -> bool:
    """A change in a database counts as of its commit, whatever its row says."""
    return entry.change.kind in ("own", "snapshot") and any(
        field in TIME_FIELDS and entry.row[column] is not None for field, column in entry.reading.columns
    )
