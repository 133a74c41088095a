"""Regroups a load's events by bucket, through a scratch file, in bounded memory."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from reelrank.warehouse.master.buckets import user_hashes

PIECE_ROWS = 2_000_000


class BucketSpill:
    """Tables that are added may differ in their columns, so that none has to carry an empty one."""

    def __init__(self, folder: Path, buckets: int) -> None:
        self._path = folder / "events.arrows"
        self._buckets = buckets
        self._starts: defaultdict[int, list[int]] = defaultdict(list)  # where each bucket's parts are in the file
        self._sizes = np.zeros(buckets, np.int64)

    def add(self, events: pa.Table) -> None:
        buckets = (user_hashes(events) % self._buckets).astype(np.uint16)  # NumPy sorts 16-bit numbers in one pass
        grouped = events.take(np.argsort(buckets, kind="stable"))
        sizes = np.bincount(buckets, minlength=self._buckets)
        self._sizes += sizes
        with pa.OSFile(str(self._path), "ab") as file:
            for bucket, start in enumerate(np.cumsum(sizes) - sizes):
                if sizes[bucket]:
                    self._starts[bucket].append(file.tell())
                    with pa.ipc.new_stream(file, grouped.schema) as part:
                        part.write_table(grouped.slice(start, sizes[bucket]))

    def filled_buckets(self) -> list[int]:
        return sorted(self._starts)

    def pieces(self, bucket: int) -> Iterator[pa.Table]:
        """A bucket's events in the order added. A large one comes in pieces, each with all of its users' events."""
        count = -(-int(self._sizes[bucket]) // PIECE_ROWS)
        for piece in range(count):
            parts = self._parts(bucket)
            if count > 1:
                parts = (part.filter(user_hashes(part) // self._buckets % count == piece) for part in parts)
            if len(events := pa.concat_tables(parts, promote_options="default").combine_chunks()):
                yield events

    def _parts(self, bucket: int) -> Iterator[pa.Table]:
        with pa.OSFile(str(self._path)) as file:
            for start in self._starts[bucket]:
                file.seek(start)
                yield pa.ipc.open_stream(file).read_all()
