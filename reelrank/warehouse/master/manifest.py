"""The manifest: the one document that says what master data consists of."""

from collections.abc import Iterable, Iterator
from typing import Literal

import msgspec

from reelrank.domain.events import Event
from reelrank.domain.scale import HALF_STARS, Scale
from reelrank.domain.tally import Tally
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import EventLog, Offsets, Position, furthest

# A load reads files, the built-in sample with its generated ratings, the event log, or a topic of request lines. Or it
# is what enrichment found, or the tags that a merge gave to another user.
Origin = Literal["files", "sample", "lookups", "log", "topic", "merge"]


class SourceFile(msgspec.Struct, frozen=True):
    name: str
    digest: str
    rows: dict[str, int]  # read, by subject
    skipped_lines: int = 0  # of a request log, about other things
    content: str = ""  # the digest that it has if no columns are chosen


class Load(msgspec.Struct, frozen=True):
    id: str  # a hash of its content
    number: int  # rises with every load and is never used again
    origin: Origin
    loaded_ms: int
    segment: str  # the folder, in each table, that holds its files
    files: dict[str, list[str]]  # by table; of loads that share a segment, the newest lists them all
    sources: list[SourceFile]
    tallies: dict[str, Tally]  # by subject
    time_range_ms: tuple[int, int] | None  # of the events in `files`


def rows_read(loads: Iterable[Load]) -> int:
    return sum(tally.read for load in loads for tally in load.tallies.values())


class UndoneLoad(msgspec.Struct, frozen=True):
    id: str
    number: int
    undone_ms: int


class Manifest(msgspec.Struct, frozen=True):
    buckets: int
    scale: Scale | None = None  # set by the home's first ratings
    last_load: int = 0
    loads: list[Load] = []
    archived: dict[str, Offsets] = {}  # by the id of the log or the topic
    undone: list[UndoneLoad] = []
    discarded: dict[str, int] = {}  # segments that no load uses, and since when; they are yet to be deleted
    draft: str | None = None  # the segment of the one writer who may change the loads just now
    unlisted: list[str] = []  # paths of files that lie among a load's and are not, or not yet, part of it
    quarantine_pruned: int = 0  # the loads up to this number no longer have their rejected rows

    @property
    def rating_scale(self) -> Scale:
        return self.scale or HALF_STARS

    def unarchived_events(self, log: EventLog) -> Iterator[Event]:
        log_id, start, end = log.extent()
        return log.events(furthest(self.archived.get(log_id, {}), start), end, self.rating_scale)

    def unpublished(self, last_load: int, built_ms: int) -> list[Load | UndoneLoad]:
        """What a generation built then, of the loads up to `last_load`, does not show. The stream serves the log's."""
        added = [load for load in self.loads if load.number > last_load and load.origin != "log"]
        return [*added, *(load for load in self.undone if load.number <= last_load and load.undone_ms > built_ms)]

    def with_load(self, load: Load, archived: Position | None) -> "Manifest":
        """`archived` is how far it has read a log."""
        offsets = self.archived | ({archived.log_id: archived.offsets} if archived else {})
        return msgspec.structs.replace(self, last_load=load.number, loads=[*self.loads, load], archived=offsets)

    def with_loads(self, loads: list[Load]) -> "Manifest":
        unused = {load.segment for load in self.loads} - {load.segment for load in loads}
        return msgspec.structs.replace(self, loads=loads, discarded=self.discarded | dict.fromkeys(unused, now_ms()))

    def segments(self) -> set[str]:
        """All that may be in the warehouse."""
        return {*(load.segment for load in self.loads), *self.discarded, *filter(None, [self.draft])}
