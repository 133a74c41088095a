"""A bucket of master data's events, read with Arrow in bounded memory."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from reelrank.warehouse import spill
from reelrank.warehouse.buckets import bucket_of_file
from reelrank.warehouse.manifest import Manifest, rows_read
from reelrank.warehouse.storage import Storage


class EventFiles:
    """Can be pickled for an executor."""

    def __init__(self, storage: Storage, manifest: Manifest) -> None:
        self.buckets = manifest.buckets
        self._storage = storage
        self._files = [(load.segment, name) for load in manifest.loads for name in load.files.get("events", ())]
        self._pieces_of_a_bucket = -(-rows_read(manifest.loads) // (self.buckets * spill.PIECE_ROWS))

    def pieces(self, bucket: int, columns: list[str]) -> Iterator[pa.Table]:
        """Each holds all the events of its users."""
        files = [file for file in self._files if bucket_of_file(file[1]) == bucket]
        parts = (self._storage.read("events", *file, columns) for file in files)
        if self._pieces_of_a_bucket > 1:
            with TemporaryDirectory() as folder:
                finer = min(2 * self._pieces_of_a_bucket, spill.MAX_BUCKETS // self.buckets)
                regrouped = spill.BucketSpill(Path(folder), self.buckets * finer)
                for part in filter(len, parts):
                    regrouped.add(part)
                for finer_bucket in regrouped.filled_buckets():
                    yield from regrouped.pieces(finer_bucket)
        elif files:
            yield pa.concat_tables(parts)
