"""Keeps the number of files bounded: small loads come to share a segment, and replaced segments are deleted.

Every row knows its load, so a shared segment loses nothing. Its files are listed under the newest of its loads.
"""

import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from reelrank.domain.times import now_ms
from reelrank.system.files import Busy
from reelrank.warehouse.master.buckets import bucket_file_name, bucket_of_file
from reelrank.warehouse.master.draft import delete_unused, open_draft
from reelrank.warehouse.master.manifest import Load, Manifest, rows_read
from reelrank.warehouse.master.master_data import MasterData

logger = logging.getLogger(__name__)

SMALL_ROWS = 500_000
MOST_SMALL_SEGMENTS = 4


def compact(master: MasterData, up_to_load: int) -> int:
    """Returns how many segments were merged. An audit must be able to leave out the loads after `up_to_load`."""
    with open_draft(master) as draft:
        segments: defaultdict[str, list[Load]] = defaultdict(list)
        for load in draft.manifest.loads:
            segments[load.segment].append(load)
        small = [
            loads for loads in segments.values() if loads[-1].number <= up_to_load and rows_read(loads) < SMALL_ROWS
        ]
        if len(small) <= MOST_SMALL_SEGMENTS:
            return 0
        small.sort(key=rows_read)
        while sum(map(rows_read, small)) > MOST_SMALL_SEGMENTS * SMALL_ROWS:
            small.pop()
        merged = merge(master, [load for loads in small for load in loads], draft.segment)
        draft.commit(lambda manifest: with_merged(manifest, merged))
    logger.info("Compacted %d small segments of master data", len(small))
    return len(small)


def merge(master: MasterData, loads: Sequence[Load], segment: str, *, leaving_out: Load | None = None) -> list[Load]:
    """Copy the rows of `loads`, which are all that their segments hold. Returns the loads as they then are."""
    kept = sorted((load for load in loads if load != leaving_out), key=lambda load: load.number)
    is_kept = pc.field("load") != leaving_out.number if leaving_out else pc.scalar(True)
    parts: defaultdict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
    for load in loads:
        for table, names in load.files.items():
            for name in names:
                target = bucket_file_name(bucket_of_file(name), 0) if table == "events" else "part-0.orc"
                parts[table, target].append((load.segment, name))
    files: defaultdict[str, list[str]] = defaultdict(list)
    for (table, target), sources in sorted(parts.items()):
        if len(rows := pa.concat_tables(master.storage.read(table, *source) for source in sources).filter(is_kept)):
            if table == "events":
                rows = rows.sort_by([("user_id", "ascending"), ("movie_id", "ascending")])
            master.storage.write(table, segment, target, rows)
            files[table].append(target)
    times = [time_ms for load in loads for time_ms in load.time_range_ms or ()]
    span = (min(times), max(times)) if times and (master.table or "events") in files else None
    *earlier, newest = (replace(load, segment=segment, files={}, time_range_ms=None) for load in kept)
    return [*earlier, replace(newest, files=dict(files), time_range_ms=span)]


def with_merged(manifest: Manifest, merged: Sequence[Load]) -> Manifest:
    by_number = {load.number: load for load in merged}
    return manifest.with_loads([by_number.get(load.number, load) for load in manifest.loads])


def delete_discarded(master: MasterData, grace_seconds: float) -> None:
    """Call once the Hive tables no longer name them. They stay for next time if a job may be reading them."""
    # The grace is for a reader that has lost its lock, which only a shared database allows.
    before_ms = now_ms() - grace_seconds * 1000 * master.database.is_shared
    with suppress(Busy), master.database.lock("readers", refusal="A job is reading master data."):
        delete_unused(master, [segment for segment, since in master.manifest().discarded.items() if since <= before_ms])


def prune_quarantine(master: MasterData, older_than_ms: int) -> int:
    """Drop the rejected rows of old loads, whose counts remain. Call while no job reads master data."""
    removed = 0
    with open_draft(master) as draft:
        manifest = draft.manifest
        last = max((load.number for load in manifest.loads if load.loaded_ms < older_than_ms), default=0)
        due = {load.segment for load in manifest.loads if manifest.quarantine_pruned < load.number <= last}
        for load in (load for load in manifest.loads if load.segment in due):
            for name in load.files.get("quarantine", ()):
                rows = master.storage.read("quarantine", load.segment, name)
                draft.replace_file("quarantine", load, name, kept := rows.filter(pc.field("load") > last))
                removed += len(rows) - len(kept)
        if due:
            draft.commit(lambda manifest: replace(manifest, quarantine_pruned=last))
    return removed
