"""Spark's bucketing, done without Spark.

Events are bucketed by user exactly as Spark would do it, so its views over them need no shuffle.
Spark's Murmur3 differs from the standard one: it mixes each trailing byte as a signed word of its own.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_SEED = 42

_Words = NDArray[np.uint32]

PIECE_ROWS = 2_000_000


def spark_hash(texts: pa.StringArray) -> NDArray[np.int32]:
    """What `hash(text)` gives in Spark SQL."""
    _, offset_buffer, byte_buffer = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32)[texts.offset : texts.offset + len(texts) + 1]
    data = np.frombuffer(byte_buffer, np.uint8)
    lengths = np.diff(offsets)
    hashes = np.empty(len(texts), np.uint32)
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        matrix = data[offsets[rows, None] + np.arange(length)]
        whole = length - length % 4
        words = np.ascontiguousarray(matrix[:, :whole]).view("<u4")
        trailing = matrix[:, whole:].astype(np.int8).astype(np.uint32)
        state = np.full(len(rows), _SEED, np.uint32)
        for word in np.hstack([words, trailing]).T:
            state = _mix(state, word)
        hashes[rows] = _finish(state ^ np.uint32(length))
    return hashes.view(np.int32)


def user_hashes(rows: pa.Table) -> NDArray[np.int32]:
    users = pc.dictionary_encode(rows["user_id"].combine_chunks())
    hashes: NDArray[np.int32] = spark_hash(users.dictionary)[users.indices.to_numpy()]
    return hashes


def bucket_file_name(bucket: int, piece: int | str) -> str:
    """Spark reads the bucket from the number after the last underscore."""
    return f"part-{piece}_{bucket:05d}.orc"


def bucket_of_file(name: str) -> int:
    return int(name.removesuffix(".orc").rpartition("_")[2])


def _rotate(words: _Words, bits: int) -> _Words:
    return words << np.uint32(bits) | words >> np.uint32(32 - bits)


def _mix(state: _Words, word: _Words) -> _Words:
    scrambled = _rotate(word * np.uint32(0xCC9E2D51), 15) * np.uint32(0x1B873593)
    return _rotate(state ^ scrambled, 13) * np.uint32(5) + np.uint32(0xE6546B64)


def _finish(state: _Words) -> _Words:
    state = (state ^ state >> np.uint32(16)) * np.uint32(0x85EBCA6B)
    state = (state ^ state >> np.uint32(13)) * np.uint32(0xC2B2AE35)
    return state ^ state >> np.uint32(16)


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
