"""The rows of users' standings, `standing:::user:::shard`.

Every shard has its own copy, which changes with its counts and has only what they depend on. The first also has the
rest of the profile.
"""

from collections.abc import Collection, Mapping

import msgspec

from reelrank.domain.standing import MOST_FIELDS, NO_STANDING, Segmenting, Standing
from reelrank.serving.schema.generation import TableName, Tables
from reelrank.serving.schema.row_keys import key_prefix, row_key

STANDINGS_PREFIX = key_prefix("standing")

_decode = msgspec.msgpack.Decoder(Standing).decode
_encode = msgspec.msgpack.Encoder(order="deterministic").encode


def as_kept_by(shard: int, standing: Standing, segmenting: Segmenting) -> Standing:
    return standing.with_fields(segmenting.sources, others=0 if shard else MOST_FIELDS)


def standing_rows(standings: Mapping[str, Standing], shard: int) -> dict[bytes, bytes]:
    """An empty one is a row that should not exist."""
    return {_key(user_id, shard): b"" if own == NO_STANDING else _encode(own) for user_id, own in standings.items()}


def read_standings(tables: Tables, user_ids: Collection[str], shard: int) -> dict[str, Standing]:
    user_of_key = {_key(user_id, shard): user_id for user_id in user_ids}
    return {user_of_key[key]: _decode(value) for key, value in tables[TableName.STATE].get_many(user_of_key).items()}


def _key(user_id: str, shard: int) -> bytes:
    return row_key("standing", user_id, str(shard))
