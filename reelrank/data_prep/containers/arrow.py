"""Arrow's typed batches as rows of text, so that they pass through the same checks as any other file's."""

from collections.abc import Iterator, Mapping
from uuid import UUID

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.parse.rows import ID_FIELDS, sound_rows

_BATCH_BYTES = 32_000_000
_BINARY = (pa.types.is_binary, pa.types.is_large_binary, pa.types.is_binary_view, pa.types.is_fixed_size_binary)
_LISTS = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)


def flat_columns(batch: pa.RecordBatch | pa.Table) -> pa.Table:
    """A struct gives columns such as `movie.id`."""
    table = pa.table(batch)
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def text_rows(columns: Mapping[str, pa.Array], first_position: int) -> Iterator[pa.Table]:
    """Batches as `Format.read` promises them, from a column of any type for each field."""
    texts = {
        field: pa.repeat("", len(values)) if field in ID_FIELDS and pa.types.is_nested(values.type) else _text(values)
        for field, values in columns.items()
    }
    # A dictionary may hold one long text for every row, so it is spelled out a part at a time.
    parts = np.cumsum(sum(map(_lengths, texts.values())), dtype=np.int64) // _BATCH_BYTES
    starts = np.flatnonzero(np.diff(parts, prepend=-1)).tolist()
    for start, end in zip(starts, [*starts[1:], len(parts)], strict=False):
        cells = {field: _spelled_out(text[start:end]) for field, text in texts.items()}
        positions = pa.arange(first_position + start, first_position + end)
        yield sound_rows(positions, pc.binary_join_element_wise(*cells.values(), ","), cells)


def as_text(values: pa.Array) -> pa.Array:
    """A null is empty, and a list is JSON."""
    return _spelled_out(_text(values))


def _spelled_out(texts: pa.Array) -> pa.Array:
    return texts.cast(pa.string()).fill_null("")


def _lengths(texts: pa.Array) -> np.ndarray:
    if pa.types.is_dictionary(texts.type):
        return np.asarray(pc.binary_length(texts.dictionary).take(texts.indices).fill_null(0), np.int64)
    return np.asarray(pc.binary_length(texts).fill_null(0), np.int64)


def _text(values: pa.Array) -> pa.Array:
    """A dictionary stays one."""
    kind = values.type
    if pa.types.is_dictionary(kind):
        return pa.DictionaryArray.from_arrays(values.indices, as_text(values.dictionary))
    if isinstance(kind, pa.BaseExtensionType):
        return _text(values.storage)
    if pa.types.is_nested(kind):
        return _as_json(values)
    if any(is_binary(kind) for is_binary in _BINARY):
        return _of_bytes(values)
    if pa.types.is_decimal(kind):  # an id may be 7.0000000000
        return pc.replace_substring_regex(values.cast(pa.string()), r"\.0+$", "")
    if pa.types.is_timestamp(kind):  # one with a zone is stored in UTC, and one without is taken to be
        values = values.cast(pa.timestamp("ms"), safe=False)
    return _of_floats(values) if pa.types.is_floating(kind) else values.cast(pa.string())


def _of_floats(values: pa.Array) -> pa.Array:
    """pandas makes floats of ids, and large floats print with an exponent."""
    texts, values = values.cast(pa.string()), values.cast(pa.float64())
    is_whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**53))
    whole = pc.if_else(is_whole, values, None).cast(pa.int64()).cast(pa.string())
    return pc.if_else(pc.is_finite(values), pc.coalesce(whole, texts), "")


def _of_bytes(values: pa.Array) -> pa.Array:
    """Hive and Impala write text as bytes. Sixteen bytes in every row are a UUID."""
    if values.type != pa.binary(16):
        return values.cast(pa.string())
    encoded = pc.dictionary_encode(values)
    ids = pa.array((str(UUID(bytes=one)) for one in encoded.dictionary.to_pylist()), pa.string())
    return ids.take(encoded.indices)


def _as_json(values: pa.Array) -> pa.Array:
    if not any(is_list(values.type) for is_list in _LISTS) or pa.types.is_nested(values.type.value_type):
        encode = msgspec.json.Encoder(enc_hook=str).encode
        return pa.array((None if one is None else encode(one) for one in values.to_pylist()), pa.string())
    entries = pc.replace_substring_regex(as_text(values.flatten()), r'["\\]', r"\\\0")
    offsets = np.append(0, np.cumsum(pc.list_value_length(values).fill_null(0)))
    joined = pc.binary_join(pa.ListArray.from_arrays(offsets, entries), '","')
    return pc.if_else(pc.equal(joined, ""), "", pc.binary_join_element_wise('["', joined, '"]', ""))
