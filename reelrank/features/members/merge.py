"""Merging one user into another: the same events under the new id, with their own times, and removals under the old."""

from collections.abc import Iterator

from sqlalchemy import delete

from reelrank.domain.errors import Conflict, InvalidValue
from reelrank.domain.events import SECTIONS, Ban, Edit, Event, Section, checked_event, event_type_in
from reelrank.domain.scale import Scale
from reelrank.domain.times import now_ms
from reelrank.domain.votes import Excluded, event_version, is_present, version_steps, version_time_ms
from reelrank.eventlog.base import EventLog, furthest
from reelrank.features.members.tables import sign_in_links
from reelrank.runtime import Runtime
from reelrank.serving.queries import LiveView, NothingPublished
from reelrank.serving.schema.generation import read_exclusions
from reelrank.serving.schema.generation_pointer import OutdatedStore
from reelrank.serving.schema.user_rows import read_bans
from reelrank.system.files import Busy
from reelrank.warehouse.master.master_data import MasterData

_Versions = dict[tuple[Section, str], int]  # by section and movie id


def check_distinct(user_id: str, into: str) -> None:
    if user_id == into:
        raise InvalidValue("into", "must be another user")


def merge_visitor(runtime: Runtime, visitor_id: str, member_id: str) -> int:
    try:
        return merge_user(runtime, visitor_id, member_id, may_be_in_files=False)
    except (NothingPublished, OutdatedStore) as why:
        raise Busy(str(why)) from None


def merge_user(runtime: Runtime, user_id: str, into: str, *, may_be_in_files: bool = True) -> int:
    """Returns how many entries moved. One that failed halfway is finished by running it again."""
    view, master, log = runtime.queries.live(), runtime.master, runtime.log
    if _latest(view, log, user_id)[1]:
        raise Conflict("The user is banned, and their votes would count under the other id. Unban them first.")
    for feature in runtime.features:  # first, since a feature may be about to log an event of theirs
        feature.merge_user(runtime, user_id, into)
    versions, _ = _latest(view, log, user_id)
    if may_be_in_files:
        for entry, version in _unpublished(master, user_id, view.generation.last_load):
            versions[entry] = max(version, versions.get(entry, version))
        _move_tags(master, user_id, into)
    moving = {entry: version for entry, version in versions.items() if is_present(version)}
    scale, now = master.manifest().rating_scale, now_ms()
    if moving:
        # In two writes, because Kafka may take only a part of one.
        log.send([_event(into, *entry, version, scale) for entry, version in moving.items()])
        removals = {entry: event_version(max(now, version_time_ms(old)), 0, True) for entry, old in moving.items()}
        log.send([_event(user_id, *entry, version, scale) for entry, version in removals.items()])
    runtime.database.execute(delete(sign_in_links).where(sign_in_links.c.user_id == user_id))
    return len(moving)


def _latest(view: LiveView, log: EventLog, user_id: str) -> tuple[_Versions, bool]:
    """Their winning versions, with those that the stream has yet to apply, and whether they are banned."""
    applied, scale = view.progress().offsets, view.generation.scale
    sections, ban = view.sections(user_id), read_bans(view.tables, [user_id], 0).get(user_id)
    versions = {(section, key): version for section in SECTIONS for key, version in sections[section].merged().items()}
    extent, excluded = log.extent(), Excluded(read_exclusions(view.tables))
    for event in log.decoded(furthest(applied, extent.start), extent.end, scale):
        if isinstance(event, Edit) or event.user_id != user_id:
            continue
        if isinstance(event, Ban):
            ban = max(event.version, ban or 0)
        elif not excluded.covers(user_id, event.time_ms):
            entry = event.section, view.tables.aliases.get(event.movie_id, event.movie_id)
            versions[entry] = max(event.version(scale), versions.get(entry, 0))
    return versions, is_present(ban)


def _unpublished(master: MasterData, user_id: str, last_load: int) -> Iterator[tuple[tuple[Section, str], int]]:
    from reelrank.warehouse.master.user_data import events_of_user  # the web app seldom needs Arrow

    files = {load.number for load in master.manifest().loads if load.number > last_load and load.origin != "log"}
    with master.reader_lock():
        rows = events_of_user(master, user_id, last_load) if files else []
    for row in (row for row in rows if row["load"] in files):
        section, is_removal = divmod(row["type"], 2)
        yield (SECTIONS[section], row["movie_id"]), event_version(row["time_ms"], row["steps"] or 0, is_removal)


def _move_tags(master: MasterData, user_id: str, into: str) -> None:
    """Only files bring users' tags, and only a batch counts them, so they move as a load."""
    import pyarrow as pa

    from reelrank.warehouse.master.loads import open_load
    from reelrank.warehouse.master.user_data import current_tags, rows_of_user

    with master.reader_lock():
        if not (tags := current_tags(rows_of_user(master, "user_tags", user_id))):
            return
        rows = []
        for position, row in enumerate(tags):
            kept = {"movie_id": row["movie_id"], "tag": row["tag"], "position": position}
            rows.append(kept | {"user_id": into, "removed": False, "time_ms": row["time_ms"]})
            rows.append(kept | {"user_id": user_id, "removed": True, "time_ms": max(now_ms(), row["time_ms"])})
        with open_load(master, "merge") as writer:
            writer.begin_source("a merge of users", writer.segment)
            writer.add_users_rows("tags", pa.Table.from_pylist(rows))
            writer.commit(writer.write(), None)


def _event(user_id: str, section: Section, movie_id: str, version: int, scale: Scale) -> Event:
    steps, time_ms = version_steps(version), version_time_ms(version)
    return checked_event(
        event_type_in(section, is_removal=steps is None),
        user_id,
        movie_id,
        scale=scale,
        received_ms=max(now_ms(), time_ms),
        rating=scale.ratings[steps or 0],
        time_ms=time_ms,
    )
