"""The movies that a generation had and the next one lacks, as when a load is undone.

A reader of the feed may come back after any number of batches, so these rows belong to no generation.
"""

from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from reelrank.serving.schema.generation import TableName
from reelrank.serving.schema.generation_pointer import CONTROL_NAMESPACE
from reelrank.serving.schema.row_keys import key_parts, key_prefix, number_part, row_key
from reelrank.serving.store.base import NoSuchTable, Store

_PUT_ROWS = 10_000


class Former(NamedTuple):
    generation: int  # the number of the one that had it
    movie_id: str


def generation_number(generation_id: str) -> int:
    return int(generation_id.removeprefix("g"))


def record_former_movies(store: Store, live_id: str, next_id: str) -> None:
    kept, number = {key for key, _ in store.table(next_id, TableName.MOVIES).scan()}, generation_number(live_id)
    with suppress(NoSuchTable):  # a batch is also the remedy for lost tables
        gone = (key_parts(key)[0] for key, _ in store.table(live_id, TableName.MOVIES).scan() if key not in kept)
        while rows := {_key(Former(number, movie_id)): b"1" for movie_id in islice(gone, _PUT_ROWS)}:
            store.table(CONTROL_NAMESPACE, TableName.STATE).put(rows)


def read_former_movies(store: Store, after: Former, limit: int) -> list[Former]:
    """The oldest first. One may have come back since."""
    rows = store.table(CONTROL_NAMESPACE, TableName.STATE).page(key_prefix("former"), _key(after), False, limit)
    return [Former(int(number), movie_id) for _, number, movie_id in (key_parts(key) for key, _ in rows)]


def _key(former: Former) -> bytes:
    return row_key("former", number_part(former.generation), former.movie_id)
