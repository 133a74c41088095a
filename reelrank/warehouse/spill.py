"""Regroups a load's events by bucket, through scratch files, in bounded memory."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from reelrank.warehouse.buckets import user_hashes

PIECE_ROWS = 2_000_000


class BucketSpill:
    def __init__(self, folder: Path, buckets: int) -> None:
        self._path = folder / "events.arrow"
        self._buckets = buckets
        self._writer: pa.RecordBatchFileWriter | None = None
        self._batch_count = 0
        self._batches: dict[int, list[int]] = {}
        self._sizes = np.zeros(buckets, np.int64)

    def add(self, events: pa.Table) -> None:
        buckets = (user_hashes(events) % self._buckets).astype(np.uint16)
        [grouped] = events.take(np.argsort(buckets, kind="stable")).combine_chunks().to_batches()
        sizes = np.bincount(buckets, minlength=self._buckets)
        self._sizes += sizes
        self._writer = self._writer or pa.ipc.new_file(self._path, events.schema)
        for bucket, start in enumerate(np.cumsum(sizes) - sizes):
            if sizes[bucket]:
                self._writer.write_batch(grouped.slice(start, sizes[bucket]))
                self._batches.setdefault(bucket, []).append(self._batch_count)
                self._batch_count += 1

    def finish(self) -> list[int]:
        """Stop adding. Returns the buckets that have events."""
        if self._writer:
            self._writer.close()
            self._writer = None
        return sorted(self._batches)

    def pieces(self, bucket: int) -> Iterator[pa.Table]:
        """A bucket's events in the order added. A large one comes in pieces, each with all of its users' events."""
        count = -(-int(self._sizes[bucket]) // PIECE_ROWS)
        with pa.OSFile(str(self._path)) as file:
            reader = pa.ipc.open_file(file)
            for piece in range(count):
                parts = (pa.Table.from_batches([reader.get_batch(index)]) for index in self._batches[bucket])
                if count > 1:
                    parts = (part.filter(user_hashes(part) // self._buckets % count == piece) for part in parts)
                if len(events := pa.concat_tables(parts)):
                    yield events.combine_chunks()
