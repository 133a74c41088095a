"""The exclusions that a generation was built with. They are kept out of its description, which every request reads."""

from collections.abc import Iterable, Sequence

import msgspec

from reelrank.domain.votes import Exclusion
from reelrank.serving.generation import TableName, Tables
from reelrank.serving.keys import key_prefix, number_part, row_key

_PACK_EXCLUSIONS = 5000  # with the longest ids, a full pack still fits in a cell


def save_exclusions(tables: Tables, exclusions: Sequence[Exclusion], left_out: Iterable[tuple[str, int]]) -> None:
    """`left_out` is the number of ratings that they cover, by movie id."""
    packs = {
        row_key("exclusions", number_part(start)): msgspec.msgpack.encode(exclusions[start : start + _PACK_EXCLUSIONS])
        for start in range(0, len(exclusions), _PACK_EXCLUSIONS)
    }
    counts = {row_key("left out", movie_id): b"%d" % count for movie_id, count in left_out}
    tables[TableName.STATE].put(packs | counts)


def read_exclusions(tables: Tables) -> list[Exclusion]:
    if not tables.generation.has_exclusions:
        return []
    packs = tables[TableName.STATE].scan(key_prefix("exclusions"))
    return [exclusion for _, pack in packs for exclusion in msgspec.msgpack.decode(pack, type=list[Exclusion])]


def ratings_left_out(tables: Tables, movie_id: str) -> int:
    """As of the batch."""
    if not tables.generation.has_exclusions:
        return 0
    return int(tables[TableName.STATE].get(row_key("left out", movie_id)) or 0)
