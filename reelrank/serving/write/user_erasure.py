"""Takes an erased user out of a generation, in steps of its shards, while the stream goes on."""

from functools import partial

import msgspec
from msgspec.structs import replace

from reelrank.domain.erasure import owner_of
from reelrank.domain.events import SECTIONS
from reelrank.domain.votes import is_present, version_time_ms, vote_version
from reelrank.serving.schema import user_rows
from reelrank.serving.schema.generation import Head, TableName, Tables
from reelrank.serving.schema.generation_pointer import Generations
from reelrank.serving.schema.row_keys import key_parts, key_prefix
from reelrank.serving.store.base import Row, Store
from reelrank.serving.write.planning import StepPlanner
from reelrank.serving.write.redo import Quarantined, Redo
from reelrank.serving.write.shard import Shard
from reelrank.serving.write.sharding import Sharding


def forget_user(store: Store, user_id: str, erased_ms: int) -> None:
    """In the live generation, and in one that is about to be. A batch sees to any other: see `LiveWriter.promote`."""
    for generation in Generations(store).pointer().generations:
        forget_in(Tables(store, generation), user_id, erased_ms)


def forget_in(tables: Tables, user_id: str, erased_ms: int) -> None:
    """What they did later stays. It can be run again after a crash at any write.

    Their votes are withdrawn before their packs go, and those before the live rows that override them.
    """
    user = _ErasedUser(tables, user_id, erased_ms)
    shards = [Shard(tables, number) for number in range(tables.generation.shards)]
    for shard in shards:
        shard.advance(partial(user.withdraw_votes, shard.number))
    shards[0].advance(user.delete_packs_and_rejects)
    for shard in shards:
        shard.advance(partial(user.delete_live_rows, shard.number))


class _ErasedUser:
    """Each public method plans one step."""

    def __init__(self, tables: Tables, user_id: str, erased_ms: int) -> None:
        self.tables, self._user_id, self._erased_ms = tables, user_id, erased_ms

    def withdraw_votes(self, shard: int, head: Head) -> tuple[Head, Redo]:
        """After this step, no task that is unaware of the erasure can take another."""
        planner, erased_ms = StepPlanner(self.tables, shard, head), self._erased_ms
        current, sharding = planner.votes_of(self._user_id), Sharding.of(self.tables)
        withdrawals = {
            entry: vote_version(version_time_ms(version), None)
            for entry, version in current.items()
            if is_present(version) and version_time_ms(version) <= erased_ms
        }
        sections = user_rows.read_sections(self.tables[TableName.HISTORY], self._user_id)
        since = {  # a batch may have packed them
            (self._user_id, section, movie_id): version
            for section in SECTIONS
            for movie_id, version in sections[section].merged().items()
            if version_time_ms(version) > erased_ms and sharding.of_movie(movie_id) == shard
        }
        stored = planner.standings_of([self._user_id])
        left = {user_id: standing.since(erased_ms) for user_id, standing in stored.items()}
        return replace(head, erased_ms=max(head.erased_ms, erased_ms)), replace(
            planner.recount(current, withdrawals, stored, left, {}),
            history_rows=dict(user_rows.live_row(entry, version) for entry, version in (withdrawals | since).items()),
        )

    def delete_packs_and_rejects(self, head: Head) -> tuple[Head, Redo]:
        """No step ever writes a pack, or a reject a second time, so one shard can delete those of all."""
        packs = [key for key, _ in self._rows() if user_rows.is_pack(key)]
        rejects = [
            key
            for key, value in self.tables[TableName.QUARANTINE].scan()
            if owner_of(msgspec.json.decode(value, type=Quarantined).raw) == self._user_id
        ]
        return head, Redo(deletions={TableName.HISTORY: packs, TableName.QUARANTINE: rejects})

    def delete_live_rows(self, shard: int, head: Head) -> tuple[Head, Redo]:
        sharding, earlier = Sharding.of(self.tables), (row[0] for row in self._rows() if not self._is_since(row))
        keys = [key for key in earlier if sharding.of_movie(key_parts(key)[-1]) == shard]
        return head, Redo(deletions={TableName.HISTORY: keys})

    def _rows(self) -> list[Row]:
        return list(self.tables[TableName.HISTORY].scan(key_prefix(self._user_id)))

    def _is_since(self, row: Row) -> bool:
        """Whether it is the live row of an event from after the erasure: they have chosen to come back."""
        return (
            not user_rows.is_pack(row[0]) and version_time_ms(*user_rows.merge_rows([row]).values()) > self._erased_ms
        )
