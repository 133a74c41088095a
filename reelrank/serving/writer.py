"""The writer of live views. It keeps nothing between writes, so any process on its host can make the next one."""

import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import msgspec
from msgspec.structs import replace

from reelrank.domain.erasure import ErasedUsers, possible_owners
from reelrank.domain.errors import ReelrankError
from reelrank.eventlog.base import EventLog, Offsets, Record, distance, furthest
from reelrank.serving import history, redo
from reelrank.serving.directory import Directory
from reelrank.serving.generation import Generation, TableName, Tables
from reelrank.serving.keys import key_prefix
from reelrank.serving.redo import Quarantined, RedoSlot, plan_withdrawals
from reelrank.serving.store import Store
from reelrank.system.home import Home

_VOTES_A_RECORD = 2000


class NeedsBatch(ReelrankError):
    """There is no generation that the log's events can be applied to."""


class GenerationWriter:
    """Moves one generation along the log. Opening it finishes whatever a crashed writer left half done."""

    def __init__(self, tables: Tables, log: EventLog, erased: ErasedUsers) -> None:
        self.tables = tables
        self._erased = erased
        self._log = log
        self._slot = RedoSlot(tables[TableName.STATE])
        if leftover := self._slot.leftover():
            self._finish(leftover)
        self.progress = tables.progress()

    def apply(self, records: Sequence[Record]) -> None:
        """`records` is an unbroken stretch of each partition. It may start before or after the applied offsets."""
        self.catch_up({record.partition: record.offset for record in reversed(records)})
        applied = self.progress.offsets
        self._take([record for record in records if record.offset >= applied.get(record.partition, 0)])

    def catch_up(self, end: Offsets) -> None:
        """Read the log directly, up to `end`."""
        if distance(self.progress.offsets, end):
            end = furthest(self.progress.offsets, end)
            for records in self._log.read(self.progress.offsets, end):
                self._take(records)
            if distance(self.progress.offsets, end):  # the last offsets held no records
                self.progress = replace(self.progress, offsets=end)
                redo.save_progress(self.tables, self.progress)

    def commit(self, record: redo.Redo) -> None:
        self._slot.save(record)
        self._finish(record)

    def _take(self, records: Sequence[Record]) -> None:
        if records:
            self.commit(redo.plan(self.tables, self.progress, records, self._erased))

    def _finish(self, record: redo.Redo) -> None:
        redo.apply(self.tables, record)
        self._slot.clear()
        self.progress = record.progress


class LiveWriter:
    """Writers are kept apart by an OS file lock: a lease that expires could not stop a paused process."""

    def __init__(self, home: Home, store: Store, log: EventLog) -> None:
        self._home = home
        self._store = store
        self._log = log
        self._directory = Directory(store)
        self._erased = home.erased
        self._identity = f"host {socket.gethostname()}, home {home.id}"

    @contextmanager
    def locked(self, log_id: str) -> Iterator[GenerationWriter]:
        """The live generation, which nothing else changes until the block ends."""
        with self._home.lock("writer"):
            self.claim_role()
            if (live := self._directory.live()) is None:
                raise NeedsBatch("The store has no generation yet. Run `reelrank batch`.")
            if live.archived.log_id != log_id:
                raise NeedsBatch(
                    f"The log has changed: it is {log_id}, and the store follows {live.archived.log_id}. "
                    "Run `reelrank batch`, which reads the new log from its start."
                )
            yield self._open(live)

    def promote(self, generation: Generation) -> None:
        """Catch a staged generation up with the log, then move the pointer to it."""
        staged = self._open(generation)
        # Most of the way without the lock, so that the live generation keeps moving meanwhile.
        staged.catch_up(self._end_of_log(generation))
        with self._home.lock("writer"):
            self.claim_role()
            staged.catch_up(self._end_of_log(generation))
            self._directory.point_to(generation)

    def claim_role(self, *, take_over: bool = False) -> None:
        """The lock only reaches one home, so a store that others can reach records whose it is."""
        if not self._store.is_remote or (writer := self._directory.writer()) == self._identity:
            return
        if writer and not take_over:
            raise ReelrankError(
                f"This store is written by {writer}, and this is {self._identity}. "
                "Stop the jobs there, then pass --take-over once to move the role here."
            )
        self._directory.set_writer(self._identity)

    def _open(self, generation: Generation) -> GenerationWriter:
        return GenerationWriter(Tables(self._store, generation), self._log, self._erased.read())

    def _end_of_log(self, generation: Generation) -> Offsets:
        extent = self._log.extent()
        if extent.log_id != generation.archived.log_id:
            raise NeedsBatch("The log was replaced during the rebuild. Run `reelrank batch` again.")
        return extent.end


def forget_user(live: GenerationWriter, user_id: str) -> None:
    """Their votes are withdrawn before their history goes, so it can be run again after a crash at any write."""
    users, quarantine = live.tables[TableName.HISTORY], live.tables[TableName.QUARANTINE]
    versions = list(history.read_versions(users, user_id, "votes").items())
    for start in range(0, len(versions), _VOTES_A_RECORD):
        some = dict(versions[start : start + _VOTES_A_RECORD])
        live.commit(plan_withdrawals(live.tables, live.progress, user_id, some))
    keys = [key for key, _ in users.scan(key_prefix(user_id))]
    # Packs first: alone, they would show the votes as not withdrawn.
    users.delete([key for key in keys if history.is_pack(key)])
    users.delete([key for key in keys if not history.is_pack(key)])
    rejects = ((key, msgspec.json.decode(value, type=Quarantined)) for key, value in quarantine.scan())
    quarantine.delete([key for key, reject in rejects if user_id in possible_owners(reject.raw)])
