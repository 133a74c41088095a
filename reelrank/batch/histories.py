"""The rows of hql/user_history.hql, made with Arrow from master data's files, in bounded memory.

Spark is much slower at collecting the same lists. `audit` runs that view, and so checks this.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reelrank.domain.events import SECTIONS
from reelrank.domain.votes import Excluded, Exclusion, event_version
from reelrank.warehouse import spill
from reelrank.warehouse.buckets import bucket_of_file
from reelrank.warehouse.manifest import Manifest, rows_read
from reelrank.warehouse.ordering import paired, ranks
from reelrank.warehouse.storage import Storage

COLUMNS = ["user_id", "movie_id", "type", "steps", "time_ms"]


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


def pack_histories(
    events: pa.Table, exclusions: Sequence[Exclusion], aliases: Mapping[str, str]
) -> list[pa.RecordBatch]:
    """With the columns of `serving_rows.histories`."""
    if not len(events := _not_excluded(events, Excluded(exclusions))):
        return []
    if aliases:
        targets = pa.array(aliases.values()).take(pc.index_in(events["movie_id"], pa.array(list(aliases))))
        events = events.drop_columns("movie_id").append_column("movie_id", pc.coalesce(targets, events["movie_id"]))
    types, steps = events["type"].to_numpy(), events["steps"].fill_null(0).to_numpy()
    versions = event_version(events["time_ms"].to_numpy(), steps, types % 2 == 1)

    owners = ranks(events["user_id"]) * len(SECTIONS) + types // 2
    entries = paired(owners, ranks(events["movie_id"]))
    order = np.argsort(entries, kind="stable")
    entry_starts = np.flatnonzero(np.diff(entries[order], prepend=-1))
    winning_versions, rows = np.maximum.reduceat(versions[order], entry_starts), order[entry_starts]

    owner_starts = np.flatnonzero(np.diff(owners[rows], prepend=-1))
    offsets, first_rows = np.append(owner_starts, len(rows)).astype(np.int32), rows[owner_starts]
    movie_ids = pa.ListArray.from_arrays(offsets, events["movie_id"].take(rows).combine_chunks())
    columns = {
        "user_id": events["user_id"].take(first_rows).combine_chunks(),
        "section": pa.array(SECTIONS).take(owners[first_rows] % len(SECTIONS)),
        "movie_lines": pc.binary_join(movie_ids, "\n").cast("binary"),
        "marks": pa.ListArray.from_arrays(offsets, winning_versions),
    }
    return [pa.record_batch(columns)]


def _not_excluded(events: pa.Table, excluded: Excluded) -> pa.Table:
    if not excluded.windows:
        return events
    is_excluded = pc.is_in(events["user_id"], pa.array(list(excluded.windows))).to_numpy().copy()
    user_ids, times = events.select(["user_id", "time_ms"]).filter(is_excluded).to_pydict().values()
    is_excluded[is_excluded] = list(map(excluded.covers, user_ids, times))
    return events.filter(~is_excluded)
