"""Takes generations along the log: a task for each shard, and then the applied offsets. It needs no lock."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from reelrank.domain.erasure import ErasedUsers
from reelrank.domain.tally import Tally
from reelrank.eventlog.base import EventLog, Offsets, Record, distance, end_of, furthest
from reelrank.serving.schema.former_movies import record_former_movies
from reelrank.serving.schema.generation import LAYOUT, Generation, Tables
from reelrank.serving.schema.generation_pointer import Generations
from reelrank.serving.store.base import Store, side_by_side
from reelrank.serving.write.shard import ErasuresUnknown, NeedsBatch, Shard
from reelrank.serving.write.sharding import Sharding
from reelrank.serving.write.user_erasure import forget_in


class Written(NamedTuple):
    tally: Tally  # of the records that were new
    end: Offsets  # of all that were given


# Has each shard take its records of a stretch of the log, given the applied offsets and the erased users.
Write = Callable[[Tables, Offsets, ErasedUsers], Written]


def write_here(records: Sequence[Record], tables: Tables, applied: Offsets, erased: ErasedUsers) -> Written:
    """A `Write` in this process."""
    groups = Sharding.of(tables).grouped(records)
    tasks = [partial(Shard(tables, number).take, own, applied, erased) for number, own in groups.items()]
    return Written(sum(side_by_side(tables.store, tasks), Tally()), end_of(records))


class LiveWriter:
    def __init__(
        self,
        store: Store,
        log: EventLog,
        read_erased: Callable[[], ErasedUsers],
        read_unpurged: Callable[[], dict[str, int]] = dict,
    ) -> None:
        """It asks for the erased users again only when the store tells of a new one, so it outlasts the database."""
        self._store = store
        self._log = log
        self._generations = Generations(store)
        self._read_erased, self._read_unpurged = read_erased, read_unpurged
        self._erased: ErasedUsers | None = None
        self._tables: list[Tables] = []  # kept from one micro-batch to the next, with the aliases that they have read

    def live(self, log_id: str) -> Tables:
        return self._targets(log_id)[-1]

    def apply(self, log_id: str, start: Offsets, write: Write) -> Written:
        """A stretch of the log that begins at `start`, which may lie before or after the applied offsets."""
        return [self._write(tables, start, write) for tables in self._targets(log_id)][-1]

    def catch_up(self, log_id: str, end: Offsets) -> None:
        """Read the log directly, up to `end`."""
        for tables in self._targets(log_id):
            self._catch_up(tables, end)

    def promote(self, generation: Generation) -> None:
        """Catch a staged generation up with the log, then move the pointer to it.

        A stream that has seen the announcement writes to it before the live one. One that has not can only be writing
        what lay in the log by then. So no reader sees a count go back. Likewise, an erasure either sees the
        announcement, or is among those read after it.
        """
        staged = Tables(self._store, generation)
        self._catch_up(staged, self._end_of_log(generation))  # most of the way, which the stream then need not go
        self._generations.announce(generation)
        for user_id, erased_ms in self._read_unpurged().items():
            forget_in(staged, user_id, erased_ms)
        self._catch_up(staged, self._end_of_log(generation))
        if (live := self._generations.outline()) and live.layout == LAYOUT:
            record_former_movies(self._store, live.id, generation.id)
        self._generations.point_to(generation)

    def erased_users(self, known_ms: int = 0) -> ErasedUsers:
        """With at least the erasures up to that one."""
        if self._erased is None or self._erased.latest_ms() < known_ms:
            self._erased = self._read_erased()
        if self._erased.latest_ms() < known_ms:
            raise NeedsBatch("The store knows of an erasure that the database lacks. Run `reelrank batch`.")
        return self._erased

    def _targets(self, log_id: str) -> list[Tables]:
        """The generation that is about to go live, if there is one, and then the live one."""
        if (pointer := self._generations.pointer()).is_outdated:
            raise NeedsBatch("The store is of another release's layout, and waits for `reelrank batch` to rebuild it.")
        if not pointer.generations:
            raise NeedsBatch("The store has no generation yet. Run `reelrank batch`.")
        live = pointer.generations[-1]
        if live.archived.log_id != log_id:
            raise NeedsBatch(
                f"The log has changed: it is {log_id}, and the store follows {live.archived.log_id}. "
                "Run `reelrank batch`, which reads the new log from its start."
            )
        wanted = [one for one in pointer.generations if one.archived.log_id == log_id]
        targets = self._tables
        if [tables.generation for tables in targets] != wanted:
            self._tables = targets = [Tables(self._store, generation) for generation in wanted]
        return targets

    def _write(self, tables: Tables, start: Offsets, write: Write) -> Written:
        progress, heads = tables.state()
        if distance(progress.offsets, start):
            self._catch_up(tables, start)
        erased = self.erased_users(max(tables.generation.erased_ms, *(head.erased_ms for head in heads)))
        try:
            written = write(tables, furthest(progress.offsets, start), erased)
        except ErasuresUnknown:
            return self._write(tables, start, write)
        tables.record_progress(written.end)
        return written

    def _catch_up(self, tables: Tables, end: Offsets) -> None:
        if distance(applied := tables.progress().offsets, end):
            for records in self._log.read(applied, furthest(applied, end)):
                self._write(tables, {}, partial(write_here, records))
            tables.record_progress(end)  # the last offsets may hold no records

    def _end_of_log(self, generation: Generation) -> Offsets:
        extent = self._log.extent()
        if extent.log_id != generation.archived.log_id:
            raise NeedsBatch("The log was replaced during the rebuild. Run `reelrank batch` again.")
        return extent.end
