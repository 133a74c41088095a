"""Which shard a movie, or a record of the log, belongs to."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

from reelrank.domain.events import subject_of
from reelrank.eventlog.base import Record
from reelrank.serving.schema.generation import Tables

FOR_EVERY_SHARD = "ban", "profile"  # types of record


class Sharding(NamedTuple):
    shards: int
    aliases: Mapping[str, str]

    @classmethod
    def of(cls, tables: Tables) -> Self:
        return cls(tables.generation.shards, tables.aliases)

    def counted_as(self, movie_id: str) -> str:
        return self.aliases.get(movie_id, movie_id)

    def of_movie(self, movie_id: str) -> int:
        return zlib.crc32(self.counted_as(movie_id).encode()) % self.shards

    def of_payload(self, payload: bytes) -> Sequence[int]:
        """What changes a user's standing goes to every shard, and the first accounts for it."""
        if self.shards == 1 or (subject := subject_of(payload)).type in FOR_EVERY_SHARD:
            return range(self.shards)
        return [self.of_movie(str(subject.movie_id).strip())]

    def grouped(self, records: Iterable[Record]) -> dict[int, list[Record]]:
        groups = defaultdict(list)
        for record in records:
            for shard in self.of_payload(record.payload):
                groups[shard].append(record)
        return groups
