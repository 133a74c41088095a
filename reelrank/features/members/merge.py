"""Merging one user into another: first a record of it, and then a job that can be repeated."""

import time
from collections.abc import Callable
from contextlib import suppress

import pyarrow as pa
from sqlalchemy import delete

from reelrank.batch.archive import archive_log
from reelrank.db.job_queue import JobQueue
from reelrank.db.tables import sessions
from reelrank.domain.errors import Conflict
from reelrank.domain.events import SECTIONS
from reelrank.domain.times import now_ms
from reelrank.domain.votes import Excluded, is_present, version_time_ms, vote_version
from reelrank.features.members import MERGE
from reelrank.features.members.asking import ask_merge
from reelrank.features.members.tables import sign_in_links
from reelrank.monitoring.exclusions import exclusions_of
from reelrank.runtime import Runtime
from reelrank.serving.queries import LiveView, NothingPublished
from reelrank.serving.schema.generation_pointer import OutdatedStore
from reelrank.system.files import Busy
from reelrank.warehouse.master.earlier_merges import recover_merges
from reelrank.warehouse.master.loads import open_load
from reelrank.warehouse.master.master_data import MasterData
from reelrank.warehouse.master.merged_events import Versions, send_merged, winning
from reelrank.warehouse.master.user_data import current_tags, events_of_user, rows_of_user
from reelrank.warehouse.master.user_merges import Merge

_STREAM_SECONDS = 1.5  # that a request waits for the stream, before its merge does without
_POLL_SECONDS = 0.05

_History = tuple[Versions, bool]  # the user's winning versions, and whether they are banned


def merge_now(runtime: Runtime, user_id: str, into: str) -> int:
    """If it is cut short, a worker finishes it."""
    runtime.queries.live()  # a site with nothing published says so
    with (queue := JobQueue(runtime.database)).done_here(MERGE):
        job = queue.get(ask_merge(runtime, MERGE, user_id, into))
        moved = merge_user(runtime, *job.arguments)
        queue.withdraw([job])
    return moved


def merge_visitor(runtime: Runtime, merge_id: str) -> int:
    """No file holds a visitor, so their history in the store is whole once the stream has passed the merge."""

    def history(merge: Merge) -> _History:
        if (view := _view_past(runtime, merge)) is None:
            raise Busy("The stream has yet to apply what the visitor did.")
        return _history(runtime, view, merge.user_id)

    return _finish(runtime, int(merge_id), history)


def merge_user(runtime: Runtime, merge_id: str) -> int:
    """Returns how many entries moved. It needs no stream."""
    master = runtime.master

    def history(merge: Merge) -> _History:
        while not (view := _view_past(runtime, merge)) and now_ms() < merge.asked_ms + 1000 * _STREAM_SECONDS:
            time.sleep(_POLL_SECONDS)
        if view and not master.manifest().unpublished(view.generation.last_load, view.generation.built_ms):
            return _history(runtime, view, merge.user_id)
        return _stored(runtime, merge.user_id)

    with master.merge_lock():
        return _finish(runtime, int(merge_id), history, _move_tags)


def recover_earlier_merges(runtime: Runtime) -> None:
    recover_merges(runtime.master, runtime.log)


def _finish(
    runtime: Runtime,
    merge_id: int,
    history: Callable[[Merge], _History],
    move_more: Callable[[MasterData, Merge], None] = lambda *_: None,
) -> int:
    master, merges = runtime.master, runtime.master.merges
    for earlier in merges.ahead_of(merge) if (merge := merges.get(merge_id)) else ():
        with suppress(Conflict):
            _finish(runtime, earlier.id, history, move_more)
    if (merge := merges.get(merge_id)) is None:
        raise Conflict("The user has been erased or banned.")
    if merge.is_done:
        return 0
    user_id, into = merge.user_id, merge.into_id
    versions, is_banned = history(merge)
    if is_banned:
        merges.drop(merge)
        raise Conflict("The user is banned, and their votes would count under the other id. Unban them first.")
    have_logged = [feature.merge_user(runtime, user_id, into) for feature in runtime.features]
    if any(have_logged):
        merges.save(merge := merge._replace(position=runtime.log.extent().end_position))
        versions, _ = history(merge)
    erased = master.erased.read()
    versions = {entry: one for entry, one in versions.items() if not erased.covers(user_id, version_time_ms(one))}
    earliest_ms = 1 + max([erased.time_ms(into) or -1, *merges.merged_until([into], before_id=merge.id).values()])
    until_ms = max([merge.until_ms, earliest_ms, *map(version_time_ms, filter(is_present, versions.values()))])
    merges.save(merge := merge._replace(until_ms=until_ms, earliest_ms=earliest_ms))
    move_more(master, merge)
    aliases = runtime.queries.live().tables.aliases
    moved = send_merged(runtime.log, merge, versions, aliases, master.manifest().rating_scale)
    for table in sign_in_links, sessions:
        runtime.database.execute(delete(table).where(table.c.user_id == user_id))
    merges.save(merge._replace(position=runtime.log.extent().end_position, is_done=True))
    return moved


def _view_past(runtime: Runtime, merge: Merge) -> LiveView | None:
    with suppress(NothingPublished, OutdatedStore):
        view = runtime.queries.live()
        applied = view.tables.applied()
        if merge.is_applied(applied) and applied.log_id == runtime.log.extent().log_id:
            return view
    return None


def _history(runtime: Runtime, view: LiveView, user_id: str) -> _History:
    """From the store, unless it may be wrong there.

    It does not say which of two merged movies an event was cast for, and knows of an exclusion only after a batch.
    """
    sections = view.sections(user_id)
    versions = {(section, key): version for section in SECTIONS for key, version in sections[section].merged().items()}
    has_merged_movie = not {*view.tables.aliases.values()}.isdisjoint(movie_id for _, movie_id in versions)
    if has_merged_movie or exclusions_of(runtime.database, user_id):
        return _stored(runtime, user_id)
    return versions, view.standing(user_id).is_banned


def _stored(runtime: Runtime, user_id: str) -> _History:
    archive_log(master := runtime.master, runtime.log)
    excluded = Excluded(exclusions_of(runtime.database, user_id))
    with master.reader_lock():
        events = [row for row in events_of_user(master, user_id) if not excluded.covers(user_id, row["time_ms"])]
        bans = rows_of_user(master, "user_bans", user_id)
    ban = max((vote_version(row["time_ms"], 0 if row["banned"] else None) for row in bans), default=None)
    is_banned = ban is not None and is_present(ban) and not master.erased.read().covers(user_id, version_time_ms(ban))
    return winning(events), is_banned


def _move_tags(master: MasterData, merge: Merge) -> None:
    """Only files bring users' tags, and only a batch counts them, so they move as a load."""
    with master.reader_lock():
        tags, erased, rows = current_tags(rows_of_user(master, "user_tags", merge.user_id)), master.erased.read(), []
        for position, row in enumerate(row for row in tags if not erased.covers(merge.user_id, row["time_ms"])):
            kept, time_ms = {"movie_id": row["movie_id"], "tag": row["tag"], "position": position}, row["time_ms"]
            rows.append(kept | {"user_id": merge.into_id, "removed": False, "time_ms": max(merge.earliest_ms, time_ms)})
            rows.append(kept | {"user_id": merge.user_id, "removed": True, "time_ms": max(merge.until_ms, time_ms)})
        if rows:
            with open_load(master, "merge") as writer:
                writer.begin_source("a merge of users", writer.segment)
                writer.add_users_rows("tags", pa.Table.from_pylist(rows))
                writer.commit(writer.write(), None)
