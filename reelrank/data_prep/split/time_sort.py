"""Sorting more rows by time than fit in memory: sorted runs on disk, then a merge."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

RUN_ROWS = 1_000_000
MERGE_ROWS = 20_000  # held of each run while merging


class TimeSorter:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._waiting: list[pa.Table] = []
        self._runs: list[Path] = []

    def add(self, rows: pa.Table) -> None:
        if len(rows):
            self._waiting.append(rows)
        if sum(map(len, self._waiting)) >= RUN_ROWS:
            self._write_run()

    def in_order(self) -> Iterator[pa.Table]:
        """Everything added, by rising `time_ms`."""
        if self._waiting:
            self._write_run()
        heads = {run: next(run) for run in map(_read_run, self._runs)}
        while heads:
            # No row still on disk is earlier than the end of its run's head.
            bound = min(head["time_ms"][-1].as_py() for head in heads.values())
            ready = []
            for run, head in list(heads.items()):
                count = pc.sum(pc.less_equal(head["time_ms"], bound)).as_py()
                ready.append(head[:count])
                if rest := head[count:] or next(run, None):
                    heads[run] = rest
                else:
                    del heads[run]
            yield pa.Table.from_batches(ready).sort_by("time_ms")

    def _write_run(self) -> None:
        rows = pa.concat_tables(self._waiting).sort_by("time_ms")
        self._waiting = []
        self._runs.append(self._scratch / f"run-{len(self._runs)}.arrow")
        with pa.ipc.new_stream(self._runs[-1], rows.schema) as run:
            run.write_table(rows, MERGE_ROWS)


def _read_run(path: Path) -> Iterator[pa.RecordBatch]:
    with pa.OSFile(str(path)) as file:
        yield from pa.ipc.open_stream(file)
