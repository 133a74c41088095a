"""One shard of a generation: the rows of some of its movies, which change in numbered steps and without a lock.

Whoever swaps the head to the next step has decided what that step is, and anyone may finish it. A task that was paused
and wakes can therefore harm nothing: its swap fails, and its writes lose to those of later steps.
"""

import os
import secrets
import socket
from collections.abc import Callable, Sequence

import msgspec
from msgspec.structs import replace

from reelrank.domain.erasure import ErasedUsers
from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.domain.tally import Tally
from reelrank.eventlog.base import Offsets, Record, end_of, furthest
from reelrank.serving.schema.generation import Head, TableName, Tables, decode_head, head_key
from reelrank.serving.schema.row_keys import row_key
from reelrank.serving.schema.step_changes import MOST_MOVIES
from reelrank.serving.store.base import MAX_VALUE_BYTES, Stamp
from reelrank.serving.write import redo
from reelrank.serving.write.planning import StepPlanner
from reelrank.serving.write.redo import Redo

INLINE_BYTES = 64 << 10  # readers fetch the heads often, so a larger redo record lies beside its head

Plan = Callable[[Head], tuple[Head, Redo] | None]  # from the head as it is: the next step, if one is needed


class NeedsBatch(ReelrankError):
    """There is no generation that the log's events can be applied to."""


class ErasuresUnknown(Unavailable):
    def __init__(self) -> None:
        super().__init__("database", "A user was erased since this task read the list of them.")


class Shard:
    """It keeps nothing between steps, and can be pickled for an executor."""

    def __init__(self, tables: Tables, number: int) -> None:
        self.tables, self.number = tables, number
        self._key = head_key(number)

    def take(self, records: Sequence[Record], applied: Offsets, erased: ErasedUsers) -> Tally:
        """Apply them in one step, and return the count of those that were new.

        They are in order, and with those below `applied` and those taken before, they leave no gap.
        """
        tally = Tally()

        def plan(head: Head) -> tuple[Head, Redo] | None:
            nonlocal tally
            tally, done = Tally(), furthest(applied, head.offsets)
            if not (new := [record for record in records if record.offset >= done.get(record.partition, 0)]):
                return None
            if head.erased_ms > erased.latest_ms():
                raise ErasuresUnknown
            record, tally = StepPlanner(self.tables, self.number, head).plan(new, erased)
            return replace(head, offsets=furthest(head.offsets, end_of(new)), tally=head.tally + tally), record

        self.advance(plan)
        return tally

    def advance(self, plan: Plan) -> None:
        """`plan` runs again if another task takes the step first. What it read may then have been half written."""
        while True:
            stored, head = self.settle()
            if (planned := plan(head)) is None or self._try_step(stored, *planned):
                return

    def settle(self) -> tuple[bytes | None, Head]:
        """Finish whichever step is under way. Returns the clean head, as stored and as read."""
        state = self.tables[TableName.STATE]
        while True:
            head = decode_head(stored := state.get(self._key))
            if stored is None or head.redo is None:
                return stored, head
            if record := self._read_redo(head.redo):
                self._finish(stored, head, record)
            elif state.get(self._key) == stored:  # else its parts went because another task finished it
                raise NeedsBatch(f"A redo record of {self.tables.generation.id} is missing. Run `reelrank batch`.")

    def _try_step(self, stored: bytes | None, head: Head, record: Redo) -> bool:
        state, writer = self.tables[TableName.STATE], f"{socket.gethostname()}:{os.getpid()}"
        begun = replace(
            head,
            step=head.step + 1,
            has_bans=head.has_bans or any(one.is_banned for one in record.standings.values()),
            edited_step=head.step + 1 if record.movies else head.edited_step,
            writer=writer,
            redo=self._save_redo(record),
            changing=frozenset(record.recounts) if len(record.recounts) <= MOST_MOVIES else None,
        )
        if is_won := state.swap(self._key, stored, encoded := msgspec.msgpack.encode(begun)):
            self._finish(encoded, begun, record)
        elif isinstance(begun.redo, list):
            self.settle()  # after a lost reply, the head may name these parts after all
            state.delete(begun.redo)
        return is_won

    def _finish(self, stored: bytes, head: Head, record: Redo) -> None:
        state = self.tables[TableName.STATE]
        redo.apply(self.tables, record, Stamp(self.number, head.step))
        state.swap(self._key, stored, msgspec.msgpack.encode(replace(head, redo=None, changing=None)))  # or is done
        if isinstance(head.redo, list):
            state.delete(head.redo)

    def _save_redo(self, record: Redo) -> bytes | list[bytes]:
        if len(content := msgspec.msgpack.encode(record)) <= INLINE_BYTES:
            return content
        attempt, starts = secrets.token_hex(8), range(0, len(content), MAX_VALUE_BYTES)
        parts = {row_key("part", attempt, str(start)): content[start : start + MAX_VALUE_BYTES] for start in starts}
        self.tables[TableName.STATE].put(parts)
        return list(parts)

    def _read_redo(self, saved: bytes | list[bytes]) -> Redo | None:
        if isinstance(saved, list):
            if len(parts := self.tables[TableName.STATE].get_many(saved)) < len(saved):
                return None
            saved = b"".join(parts[key] for key in saved)
        return msgspec.msgpack.decode(saved, type=Redo)
