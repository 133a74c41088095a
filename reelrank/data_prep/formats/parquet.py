"""Ratings as Parquet, with columns named like those of a ratings table."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from reelrank.data_prep.formats.base import Format
from reelrank.data_prep.formats.ratings import rating_columns, with_one_time
from reelrank.data_prep.parse.column_mapping import ColumnUse
from reelrank.data_prep.sources.archives import MAX_RATIO
from reelrank.data_prep.text import HEAD_LINES, TextFile
from reelrank.domain.errors import ReelrankError
from reelrank.domain.titles import MAX_TITLE_LENGTH

BATCH_ROWS = 200_000

_LONGEST_CELL = MAX_TITLE_LENGTH + 1  # past any id, time or title, so a longer cell is rejected all the same
_ROW_BYTES = 8  # as the shortest line of text


class Parquet(Format):
    name = "parquet"
    subject = "ratings"
    has_any_scale = True
    file_names = ("ratings.parquet",)
    example = "userId,movieId,rating,timestamp as Parquet"

    def recognises(self, file: TextFile) -> bool:
        if not file.head[0].startswith("PAR1"):
            return False
        with ExitStack() as held:
            return bool(rating_columns(file, _open(file, held).schema_arrow.names))

    def column_use(self, file: TextFile) -> ColumnUse | None:
        with ExitStack() as held:
            table = _open(file, held)
            _refuse_bomb(file, table.metadata)
            first = next(table.iter_batches(HEAD_LINES), None)
            columns = (
                [_as_text(cells).to_pylist() if _is_plain(cells.type) else [""] * len(cells) for cells in first.columns]
                if first
                else []
            )
        names = table.schema_arrow.names
        return ColumnUse(names, rating_columns(file, names), list(map(list, zip(*columns, strict=True))))

    def read(self, file: TextFile) -> Iterator[pa.Table]:
        with ExitStack() as held:
            table = _open(file, held)
            names = table.schema_arrow.names
            columns = {field: names[index] for field, index in rating_columns(file, names).items()}
            _refuse_bomb(file, table.metadata)
            position = 1
            for batch in table.iter_batches(BATCH_ROWS, columns=list(columns.values())):
                cells = {
                    field: _as_text(_joined(batch[name]) if field == "genres" else batch[name])
                    for field, name in columns.items()
                }
                rows = {
                    "position": pa.arange(position, position + len(batch)),
                    "raw": pc.binary_join_element_wise(*cells.values(), ","),
                    "fault": pa.nulls(len(batch), pa.string()),
                }
                yield with_one_time(pa.table(rows | cells))
                position += len(batch)


def _open(file: TextFile, held: ExitStack) -> pq.ParquetFile:
    content = held.enter_context(file.source.open())
    held.enter_context(_explained(file))
    if not content.seekable():
        copy = held.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(content, copy)
        content = copy
    # As dictionaries, so that a long text in every row takes its room only once.
    return pq.ParquetFile(content, read_dictionary=range(pq.read_metadata(content).num_columns))


@contextmanager
def _explained(file: TextFile) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, UnicodeError) as error:
        raise ReelrankError(
            f"Cannot read {file.name} as Parquet: {str(error).rstrip('.')}. "
            "Export it again, with text, numbers or times in its columns."
        ) from None


def _refuse_bomb(file: TextFile, metadata: pq.FileMetaData) -> None:
    stated = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    if max(stated, _ROW_BYTES * metadata.num_rows) > file.source.limit:
        raise ReelrankError(
            f"{file.name} unpacks to over {MAX_RATIO} times its size, as a zip bomb does. "
            "If you trust it, save it as CSV."
        )


def _is_plain(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string()) or pa.types.is_primitive(kind) or pa.types.is_decimal(kind)


def _joined(values: pa.Array) -> pa.Array:
    return values if _is_plain(values.type) else pc.binary_join(values.cast(pa.list_(pa.string())), "|")


def _as_text(values: pa.Array) -> pa.Array:
    """So that typed columns pass through the same checks as any other file's."""
    if pa.types.is_dictionary(values.type):
        return _as_text(values.dictionary).take(values.indices).fill_null("")
    if pa.types.is_timestamp(values.type):  # one with a zone is stored in UTC, and one without is taken to be
        values = values.cast(pa.timestamp("ms"), safe=False)
    texts = values.cast(pa.string())
    if pa.types.is_floating(values.type):  # pandas makes floats of ids, and large floats print with an exponent
        values = values.cast(pa.float64())
        is_whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**53))
        whole = pc.if_else(is_whole, values, None).cast(pa.int64()).cast(pa.string())
        texts = pc.if_else(pc.is_finite(values), pc.coalesce(whole, texts), "")
    elif pc.any(pc.greater(pc.binary_length(texts), _LONGEST_CELL)).as_py():
        texts = pc.utf8_slice_codeunits(texts, 0, _LONGEST_CELL)
    return texts.fill_null("")
