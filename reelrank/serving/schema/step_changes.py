"""The row that each step leaves, naming the movies that it changed, for those who keep them in memory."""

from collections.abc import Mapping, Sequence

import msgspec

from reelrank.domain.movies import Movie
from reelrank.serving.schema.generation import TableName, Tables
from reelrank.serving.schema.movie_rows import Counts
from reelrank.serving.schema.row_keys import row_key
from reelrank.serving.store.base import Row, Stamp

KEPT_STEPS = 256  # of each shard; a later step takes the row of an earlier one
MOST_MOVIES = 2000  # a step that changes more names none, since reading all the counts is then as quick
_MOST_EDITED = 100  # so that the row fits in a cell


class Changes(msgspec.Struct, frozen=True, array_like=True):
    step: int
    counts: Mapping[str, Counts] | None
    days: Mapping[str, bytes]
    movies: Sequence[Movie]


_CHANGES = msgspec.msgpack.Decoder(Changes)


def change_row(stamp: Stamp, counts: Mapping[str, Counts], days: Mapping[str, bytes], movies: Sequence[Movie]) -> Row:
    is_few = len(counts) <= MOST_MOVIES and len(movies) <= _MOST_EDITED and sum(map(len, days.values())) < 1 << 21
    changes = Changes(stamp.step, counts, days, movies) if is_few else Changes(stamp.step, None, {}, [])
    return _key(stamp), msgspec.msgpack.encode(changes)


def read_changes(
    tables: Tables, known: Sequence[int], finished: Sequence[int]
) -> tuple[dict[str, Counts], dict[str, bytes], list[Movie]] | None:
    """What each shard's steps changed after `known`, through `finished`. None if it cannot tell."""
    spans = [range(first + 1, last + 1) for first, last in zip(known, finished, strict=True)]
    if max(map(len, spans)) > KEPT_STEPS:
        return None
    stamps = [Stamp(shard, step) for shard, span in enumerate(spans) for step in span]
    stored = tables[TableName.STATE].get_many(list(map(_key, stamps)))
    counts: dict[str, Counts] = {}
    days: dict[str, bytes] = {}
    movies: list[Movie] = []
    for stamp in stamps:
        changes = _CHANGES.decode(row) if (row := stored.get(_key(stamp))) else None
        if changes is None or changes.step != stamp.step or changes.counts is None:
            return None
        counts |= changes.counts
        days |= changes.days
        movies += changes.movies
    return counts, days, movies


def _key(stamp: Stamp) -> bytes:
    return row_key("changes", str(stamp.shard), str(stamp.step % KEPT_STEPS))
