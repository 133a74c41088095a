"""Each user's winning events, found with Arrow in master data's files, in bounded memory.

Their histories and the counts of their votes both come from this one pass. Spark's hash aggregations take several
times as long over the same rules. `audit` runs those, from hql/, and so checks this.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from reelrank.domain.events import SECTIONS
from reelrank.domain.votes import Excluded, Exclusion, event_version
from reelrank.warehouse import spill
from reelrank.warehouse.buckets import bucket_of_file
from reelrank.warehouse.manifest import Manifest, rows_read
from reelrank.warehouse.ordering import paired, ranked, run_starts, with_counted_times
from reelrank.warehouse.storage import Storage

_COLUMNS = ["user_id", "movie_id", "type", "steps", "time_ms", "received_ms"]


class EventFiles:
    """Can be pickled for an executor."""

    def __init__(self, storage: Storage, manifest: Manifest) -> None:
        self.buckets = manifest.buckets
        self.storage = storage
        self._files = [(load.segment, name) for load in manifest.loads for name in load.files.get("events", ())]
        self.pieces_in_all = -(-rows_read(manifest.loads) // spill.PIECE_ROWS)
        self._pieces_of_a_bucket = -(-self.pieces_in_all // self.buckets)

    def pieces(self, bucket: int) -> Iterator[pa.Table]:
        """Each holds all the events of its users."""
        files = [file for file in self._files if bucket_of_file(file[1]) == bucket]
        parts = (self.storage.read("events", *file, _COLUMNS) for file in files)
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


class Winners(NamedTuple):
    """An entry for each user, section and movie, in that order. `users` and `movies` are places in the lists of ids."""

    user_ids: pa.Array
    movie_ids: pa.Array
    users: NDArray[np.int64]
    sections: NDArray[np.int8]
    movies: NDArray[np.int64]
    versions: NDArray[np.int64]

    @classmethod
    def of(cls, events: pa.Table, exclusions: Sequence[Exclusion], aliases: Mapping[str, str]) -> Self | None:
        if not len(events := _not_excluded(with_counted_times(events), Excluded(exclusions))):
            return None
        counted_as = events["movie_id"]
        if aliases:
            targets = pa.array(aliases.values()).take(pc.index_in(counted_as, pa.array(list(aliases))))
            counted_as = pc.coalesce(targets, counted_as)
        types, steps = events["type"].to_numpy(), events["steps"].fill_null(0).to_numpy()
        versions = event_version(events["time_ms"].to_numpy(), steps, (types & 1).astype(bool))
        (user_ids, users), (movie_ids, movies), sections = ranked(events["user_id"]), ranked(counted_as), types >> 1

        entries = paired(users * len(SECTIONS) + sections, movies)
        order = np.argsort(entries, kind="stable")  # quick, since each file is nearly in this order
        starts = run_starts(entries[order])
        rows, winning = order[starts], np.maximum.reduceat(versions[order], starts)
        return cls(user_ids, movie_ids, users[rows], sections[rows], movies[rows], winning)

    def histories(self) -> pa.RecordBatch:
        """With the columns of `serving_rows.histories`."""
        starts = run_starts(self.users * len(SECTIONS) + self.sections)
        offsets = np.append(starts, len(self.users)).astype(np.int32)
        movie_ids = pa.ListArray.from_arrays(offsets, self.movie_ids.take(self.movies))
        columns = {
            "user_id": self.user_ids.take(self.users[starts]),
            "section": pa.array(SECTIONS).take(self.sections[starts]),
            "movie_lines": pc.binary_join(movie_ids, "\n").cast("binary"),
            "marks": pa.ListArray.from_arrays(offsets, self.versions),
        }
        return pa.record_batch(columns)


def _not_excluded(events: pa.Table, excluded: Excluded) -> pa.Table:
    if not excluded.windows:
        return events
    is_excluded = pc.is_in(events["user_id"], pa.array(list(excluded.windows))).to_numpy().copy()
    user_ids, times = events.select(["user_id", "time_ms"]).filter(is_excluded).to_pydict().values()
    is_excluded[is_excluded] = list(map(excluded.covers, user_ids, times))
    return events.filter(~is_excluded)
