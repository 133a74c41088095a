"""The manifest: the one file that says what master data consists of."""

from typing import Literal

import msgspec

from reelrank.domain.scale import Scale
from reelrank.domain.tally import Tally
from reelrank.eventlog.base import Offsets

# A load reads files, the built-in sample with its generated ratings, the event log, or a topic of request lines.
Origin = Literal["files", "sample", "lookups", "log", "topic"]


class SourceFile(msgspec.Struct, frozen=True):
    name: str
    digest: str
    rows: dict[str, int]  # read, by subject
    skipped_lines: int = 0  # of a request log, about other things


class Load(msgspec.Struct, frozen=True):
    id: str  # a hash of its content
    number: int  # rises with every load and is never used again
    origin: Origin
    loaded_ms: int
    segment: str  # the folder, in each table, that holds its files
    files: dict[str, list[str]]  # by table
    sources: list[SourceFile]
    tallies: dict[str, Tally]  # by subject
    time_range_ms: tuple[int, int] | None  # of its events


class Manifest(msgspec.Struct, frozen=True):
    buckets: int
    scale: Scale | None = None  # set by the home's first ratings
    last_load: int = 0
    loads: list[Load] = []
    archived: dict[str, Offsets] = {}  # by the id of the log or the topic

    def find_source(self, digest: str) -> tuple[Load, SourceFile] | None:
        """Where a file with this content was ingested, if it was."""
        return next(((load, file) for load in self.loads for file in load.sources if file.digest == digest), None)
