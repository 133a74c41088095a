"""Taking back the copies that merges of users made of a load's rows. Every step can be repeated."""

from collections import defaultdict
from typing import Any

import pyarrow.compute as pc

from reelrank.batch.archive import archive_log
from reelrank.domain.votes import Excluded, counted_time, not_before, version_time_ms, vote_version
from reelrank.eventlog.base import EventLog
from reelrank.monitoring.exclusions import exclusions_of
from reelrank.warehouse.master.draft import open_draft
from reelrank.warehouse.master.earlier_merges import COPYING_MS, recover_merges
from reelrank.warehouse.master.manifest import Load, Origin
from reelrank.warehouse.master.master_data import MasterData
from reelrank.warehouse.master.merged_events import Entry, send_merged, versioned, winning
from reelrank.warehouse.master.user_data import erase_rows, events_of_user, rows_of_user
from reelrank.warehouse.master.user_merges import Merge

_Events = set[tuple[Entry, int]]
_Tags = set[tuple[str, str]]  # with their movies' ids


def take_back_copies(master: MasterData, log: EventLog, load: Load) -> None:
    """Call under the batch lock and the merge lock, while the load is still there."""
    recover_merges(master, log)
    merges = master.merges.done()
    events, tags = defaultdict[str, _Events](set), defaultdict[str, _Tags](set)
    for row in _rows_of_merged(master, "events", load, merges):
        events[row["user_id"]].add(versioned(row | {"time_ms": counted_time(row["time_ms"], row["received_ms"])}))
    for row in _rows_of_merged(master, "user_tags", load, merges):
        tags[row["user_id"]].add((row["movie_id"], row["tag"]))
    for merge in merges:  # oldest first, so copies of copies go too
        if taken := {one for one in events[merge.user_id] if version_time_ms(one[1]) <= merge.until_ms}:
            events[merge.into_id] |= _replace_events(master, log, merge, taken, load)
        if tags[merge.user_id]:
            tags[merge.into_id] |= _remove_tags(master, merge, tags[merge.user_id], load)


def _rows_of_merged(master: MasterData, table: str, load: Load, merges: list[Merge]) -> list[dict[str, Any]]:
    sharing = [other for other in master.manifest().loads if merges and other.segment == load.segment]
    is_wanted = (pc.field("load") == load.number) & pc.field("user_id").isin([merge.user_id for merge in merges])
    return [row for part in master.storage.read_loads(table, sharing) for row in part.filter(is_wanted).to_pylist()]


def _replace_events(master: MasterData, log: EventLog, merge: Merge, taken: _Events, load: Load) -> _Events:
    """What they superseded is copied in their place. Returns the copies that went."""
    archive_log(master, log)
    copies = {(entry, not_before(version, merge.earliest_ms)) for entry, version in taken}
    logged = _numbers_of(master, "log")

    def is_spared(row: dict[str, Any]) -> bool:
        is_of_merge = row["load"] in logged and 0 <= row["received_ms"] - merge.until_ms <= COPYING_MS
        return not (is_of_merge and versioned(row) in copies)

    with master.no_readers(), open_draft(master) as draft:
        erase_rows(draft, "events", merge.into_id, is_spared)
    entries, excluded = {entry for entry, _ in taken}, Excluded(exclusions_of(master.database, merge.user_id))
    left = winning(
        row
        for row in events_of_user(master, merge.user_id)
        if row["load"] != load.number and not excluded.covers(merge.user_id, row["time_ms"])
        if versioned(row)[1] < vote_version(merge.until_ms, None)
    )
    send_merged(log, merge, {entry: left[entry] for entry in entries & left.keys()}, {}, master.manifest().rating_scale)
    return copies


def _remove_tags(master: MasterData, merge: Merge, taken: _Tags, load: Load) -> _Tags:
    """Unless the user had them from another load too. Returns those that went."""
    others = (row for row in rows_of_user(master, "user_tags", merge.user_id) if row["load"] != load.number)
    gone = taken - {(row["movie_id"], row["tag"]) for row in others if not row["removed"]}
    moves = _numbers_of(master, "merge")

    def is_spared(row: dict[str, Any]) -> bool:
        return row["removed"] or row["load"] not in moves or (row["movie_id"], row["tag"]) not in gone

    with master.no_readers(), open_draft(master) as draft:
        erase_rows(draft, "user_tags", merge.into_id, is_spared)
    return gone


def _numbers_of(master: MasterData, origin: Origin) -> set[int]:
    return {load.number for load in master.manifest().loads if load.origin == origin}
