"""The record of which user was merged into which. Export, erasure, loading files and undoing a load follow it."""

from collections.abc import Collection
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import ColumnElement, bindparam, delete, insert, select, update

from reelrank.db.database import Database
from reelrank.db.job_queue import add_job
from reelrank.db.server import hold_lock, insert_numbered
from reelrank.db.tables import user_merges
from reelrank.domain.errors import Conflict
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import Position, distance

_COLUMNS = user_merges.c
_MERGED_AWAY = (  # built once, since every dated vote asks
    select(_COLUMNS.id, _COLUMNS.user_id, _COLUMNS.until_ms)
    .where(_COLUMNS.user_id.in_(bindparam("user_ids")))
    .order_by(_COLUMNS.asked_ms, _COLUMNS.id)
)


class Merge(NamedTuple):
    id: int
    user_id: str
    into_id: str
    asked_ms: int
    until_ms: int  # it takes the events up to this time; its copies are received then, and its removals dated then
    earliest_ms: int  # no copy is dated before this, since the other user's erasure or merge would void it
    position: Position  # in the log: past the user's events, and once it is done, past their copies
    is_done: bool

    def is_applied(self, applied: Position) -> bool:
        """Whether a generation that has got so far is past `position`. A batch archives a log that it leaves."""
        return applied.log_id != self.position.log_id or not distance(applied.offsets, self.position.offsets)


class UserMerges:
    """Lists are oldest first."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, user_id: str, into_id: str, position: Position, kind_of_job: str) -> int:
        """Returns the number of the job that is to do it, whose argument is the merge's id."""
        with self._database.transaction() as connection:
            hold_lock(connection, "user-merges")
            if into_id in self.earlier_ids(user_id):
                raise Conflict(f"The user {into_id} was merged into {user_id}, and a merge cannot be turned round.")
            row = _row(user_id, into_id, now_ms(), position, is_done=False)
            merge_id = insert_numbered(connection, user_merges, row)
            return add_job(connection, kind_of_job, str(merge_id))

    def add_earlier(self, found: Collection[tuple[str, str, int]]) -> None:
        """Each is the two ids and the time, of a merge that was done without a record."""
        if new := sorted(set(found) - {(one.user_id, one.into_id, one.until_ms) for one in self.where()}):
            with self._database.transaction() as connection:
                connection.execute(insert(user_merges), [_row(*one, Position("", {}), is_done=True) for one in new])

    def get(self, merge_id: int) -> Merge | None:
        return next(iter(self.where(_COLUMNS.id == merge_id)), None)

    def where(self, *conditions: ColumnElement[bool]) -> list[Merge]:
        rows = self._database.query(select(user_merges).where(*conditions).order_by(_COLUMNS.asked_ms, _COLUMNS.id))
        return [
            Merge(**row._asdict() | {"position": msgspec.convert(row.position, Position, str_keys=True)})
            for row in rows
        ]

    def done(self) -> list[Merge]:
        return self.where(_COLUMNS.is_done)

    def is_pending_into(self, user_id: str, applied: Position) -> bool:
        """Whether a generation that has got so far still lacks something that a merge brings this user."""
        return any(not (one.is_done and one.is_applied(applied)) for one in self.where(_COLUMNS.into_id == user_id))

    def ahead_of(self, merge: Merge) -> list[Merge]:
        """The unfinished ones that must come first."""
        is_in_way = (_COLUMNS.into_id == merge.user_id) | _COLUMNS.user_id.in_([merge.user_id, merge.into_id])
        return self.where(~_COLUMNS.is_done, _COLUMNS.id < merge.id, is_in_way)

    def earlier_ids(self, user_id: str, asked_by_ms: int | None = None) -> list[str]:
        """All that were merged into this one, directly or through others."""
        found, newest = [user_id], [user_id]
        in_time = [] if asked_by_ms is None else [_COLUMNS.asked_ms <= asked_by_ms]
        while newest := sorted({one.user_id for one in self.where(_COLUMNS.into_id.in_(newest), *in_time)} - {*found}):
            found += newest
        return found[1:]

    def merged_until(self, user_ids: Collection[str], *, before_id: int | None = None) -> dict[str, int]:
        """For those that were merged away, the time up to which they were."""
        rows = self._database.query(_MERGED_AWAY, {"user_ids": list(user_ids)}) if user_ids else []
        return {user_id: until_ms for merge_id, user_id, until_ms in rows if before_id is None or merge_id < before_id}

    def save(self, merge: Merge) -> None:
        """Once it is done, the unfinished merges of either user wait for the stream to apply it."""
        position = msgspec.to_builtins(merge.position, str_keys=True)
        with self._database.transaction() as connection:
            own = update(user_merges).where(_COLUMNS.id == merge.id, ~_COLUMNS.is_done)
            connection.execute(own.values(merge._asdict() | {"position": position}))
            if merge.is_done:
                following = ~_COLUMNS.is_done & _COLUMNS.user_id.in_([merge.user_id, merge.into_id])
                connection.execute(update(user_merges).where(following).values(position=position))

    def drop(self, merge: Merge) -> None:
        self._database.execute(delete(user_merges).where(_COLUMNS.id == merge.id))

    def forget(self, user_id: str, asked_by_ms: int) -> None:
        is_theirs = (_COLUMNS.user_id == user_id) | (_COLUMNS.into_id == user_id)
        self._database.execute(delete(user_merges).where(is_theirs, _COLUMNS.asked_ms <= asked_by_ms))


def _row(user_id: str, into_id: str, time_ms: int, position: Position, *, is_done: bool) -> dict[str, Any]:
    return {
        "user_id": user_id,
        "into_id": into_id,
        "asked_ms": time_ms,
        "until_ms": time_ms,
        "earliest_ms": 0,
        "position": msgspec.to_builtins(position, str_keys=True),
        "is_done": is_done,
    }
