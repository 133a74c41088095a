"""Users' rows in master data: finding them, erasing them, and keeping erased users out of new loads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from reelrank.domain.erasure import ErasedUsers, owner_of, without_mentions
from reelrank.domain.times import DAY_MS
from reelrank.domain.votes import counted_time
from reelrank.warehouse.master.buckets import bucket_of_file, spark_hash
from reelrank.warehouse.master.draft import Draft
from reelrank.warehouse.master.manifest import Load, Manifest
from reelrank.warehouse.master.master_data import MasterData
from reelrank.warehouse.master.user_merges import Merge


class Holding(NamedTuple):
    """A file that holds rows of the user."""

    load: Load
    name: str
    rows: pa.Table
    is_theirs: pa.Array


def rows_of_user(master: MasterData, table: str, user_id: str) -> list[dict[str, Any]]:
    holdings = _holdings(master, table, user_id)
    return [row for held in holdings for row in held.rows.filter(held.is_theirs).to_pylist()]


def events_of_user(master: MasterData, user_id: str) -> list[dict[str, Any]]:
    """Each with the time that it counts at."""
    rows = rows_of_user(master, "events", user_id)
    return [row | {"time_ms": counted_time(row["time_ms"], row["received_ms"])} for row in rows]


def current_tags(rows: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """Of one user's rows of `user_tags`, those that count, as tag_counts.hql has it."""
    in_order = sorted(rows, key=lambda row: (row["time_ms"], row["removed"], row["tag"]))
    latest = {(row["movie_id"], row["tag"].lower()): row for row in in_order}
    return [row for row in latest.values() if not row["removed"]]


def erase_rows(
    draft: Draft, table: str, user_id: str, is_spared: Callable[[dict[str, Any]], bool] = lambda _: False
) -> int:
    """Call while no job reads master data. Each file is replaced whole, so it can be run again."""
    count = 0
    for load, name, rows, is_theirs in _holdings(draft.master, table, user_id):
        if any(going := [not is_spared(row) for row in rows.filter(is_theirs).to_pylist()]):
            is_going = pc.replace_with_mask(is_theirs, is_theirs, pa.array(going))
            draft.replace_file(table, load, name, rows.filter(pc.invert(is_going)))
            count += sum(going)
    return count


def erase_file_names(draft: Draft, user_id: str) -> None:
    """A person's export is often named for them."""

    def renamed(manifest: Manifest) -> Manifest:
        return manifest.with_loads(
            [
                replace(load, sources=[replace(one, name=without_mentions(one.name, user_id)) for one in load.sources])
                for load in manifest.loads
            ]
        )

    draft.commit(renamed)


def _holdings(master: MasterData, table: str, user_id: str) -> Iterator[Holding]:
    manifest = master.manifest()
    bucket = spark_hash(pa.array([user_id]))[0] % manifest.buckets
    for load in manifest.loads:
        for name in load.files.get(table, ()):
            if table == "events" and bucket_of_file(name) != bucket:
                continue
            read = partial(master.storage.read, table, load.segment, name)
            if table == "quarantine":
                is_theirs = pa.array([owner == user_id for owner in _owners(read())], pa.bool_())
            else:
                is_theirs = pc.equal(read(["user_id"])["user_id"], user_id).combine_chunks()
            if pc.any(is_theirs).as_py():
                yield Holding(load, name, read(), is_theirs)


def are_erased_events(events: pa.Table, erased: ErasedUsers, margin_ms: int) -> pa.ChunkedArray:
    """Those up to `margin_ms` after the erasure count too, as do undated ones."""
    found = erased.among(pc.unique(events["user_id"]).to_pylist())
    limits = pa.array([time_ms + margin_ms for time_ms in found.values()], pa.int64())
    limit = limits.take(pc.index_in(events["user_id"], pa.array(found, pa.string())))
    return pc.less_equal(events["time_ms"].cast(pa.int64()).fill_null(0), limit).fill_null(False)


def as_merged(rows: pa.Table, merges: Sequence[Merge], erased: ErasedUsers) -> pa.Table:
    """A file's row from before its user was merged goes to the other user, since the merge's removals would void it."""
    named = set(pc.unique(rows["user_id"]).to_pylist()) if merges else set()
    for merge in merges:  # oldest first, so a row may move on
        if merge.user_id in named:
            users, times = rows["user_id"], rows["time_ms"].cast(pa.int64())
            moves = pc.and_(pc.equal(users, merge.user_id), pc.less_equal(times, merge.until_ms).fill_null(False))
            if erased.time_ms(merge.user_id):
                moves = pc.and_not(moves, are_erased_events(rows, erased, DAY_MS))
            for name, moved, kept in (
                ("user_id", merge.into_id, users),
                ("time_ms", pc.max_element_wise(times, merge.earliest_ms), times),
            ):
                rows = rows.set_column(rows.column_names.index(name), name, pc.if_else(moves, moved, kept))
            named.add(merge.into_id)
    return rows


def are_erased_rejects(rejects: pa.Table, erased: ErasedUsers) -> pa.Array:
    return pa.array(map(erased.covers_reject, _owners(rejects)), pa.bool_())


def _owners(rejects: pa.Table) -> list[str | None]:
    """A row of the catalogue has none."""
    rows = rejects.select([name for name in ("subject", "raw", "cells") if name in rejects.column_names]).to_pylist()
    return [
        owner_of(row["raw"], msgspec.json.decode(row.get("cells") or "{}"))
        if row["subject"] in ("ratings", "watches", "lists", "tags", "users", "profiles")
        else None
        for row in rows
    ]
