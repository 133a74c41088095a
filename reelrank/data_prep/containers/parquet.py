"""A Parquet file as a table."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress

import pyarrow as pa
import pyarrow.parquet as pq

from reelrank.data_prep.containers.arrow import as_text, flat_columns, text_rows
from reelrank.data_prep.parse.rows import Records
from reelrank.data_prep.sources.archives import MAX_RATIO
from reelrank.data_prep.sources.paths import Source
from reelrank.data_prep.text import HEAD_LINES
from reelrank.domain.errors import ReelrankError

BATCH_ROWS = 200_000

_BATCH_BYTES = 64_000_000
_ROW_BYTES = 8  # as the shortest line of text


def is_parquet(source: Source) -> bool:
    with source.open() as content:
        return content.read(4) == b"PAR1"


class Parquet(Records):
    container = "parquet"

    def rows(self, columns: Mapping[str, int]) -> Iterator[pa.Table]:
        names, first_rows = self.sample
        wanted = {field: names[index] for field, index in columns.items()}
        width = max((sum(len(row[index]) for index in columns.values()) for row in first_rows), default=0)
        position = 1
        with self._opened() as table:
            roots = [
                root
                for root in table.schema_arrow.names
                if any(f"{name}.".startswith(f"{root}.") for name in wanted.values())
            ]
            for batch in table.iter_batches(min(BATCH_ROWS, 1 + _BATCH_BYTES // (1 + width)), columns=roots):
                flat = flat_columns(batch)
                cells = {field: flat[flat.column_names.index(name)].combine_chunks() for field, name in wanted.items()}
                yield from text_rows(cells, position)
                position += len(batch)

    def _first_columns(self) -> tuple[list[str], list[pa.Array]]:
        with self._opened() as table:
            first = flat_columns(next(table.iter_batches(HEAD_LINES), table.schema_arrow.empty_table()))
            return first.column_names, [_shown(values.combine_chunks()) for values in first.columns]

    @contextmanager
    def _opened(self) -> Iterator[pq.ParquetFile]:
        with self.source.open() as content, ExitStack() as held:
            if not content.seekable():
                copy = held.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(content, copy)
                content = copy
            try:
                self._refuse_bomb(metadata := pq.read_metadata(content))
                yield pq.ParquetFile(content, metadata=metadata, read_dictionary=_dictionary_columns(metadata))
            except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
                raise ReelrankError(
                    f"Cannot read {self.name} as Parquet: {str(error).strip().rstrip('.')}. "
                    "Export it again, with text, numbers or times in its columns."
                ) from None

    def _refuse_bomb(self, metadata: pq.FileMetaData) -> None:
        stated = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        if max(stated, _ROW_BYTES * metadata.num_rows) > self.source.limit:
            raise ReelrankError(
                f"{self.name} unpacks to over {MAX_RATIO} times its size, as a zip bomb does. "
                "If you trust it, save it as CSV."
            )


def _shown(values: pa.Array) -> pa.Array:
    """A column that is no text, such as a picture, matters only if it is read."""
    with suppress(pa.ArrowException, ValueError, OverflowError):
        return as_text(values)
    return pa.repeat("", len(values))


def _dictionary_columns(metadata: pq.FileMetaData) -> list[int]:
    """Read as dictionaries, a long text in every row takes its room only once. Arrow cannot do so with deltas."""
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    return [
        index
        for index in range(metadata.num_columns)
        if not metadata.schema.column(index).max_repetition_level
        and not any("DELTA" in encoding for group in groups for encoding in group.column(index).encodings)
    ]
