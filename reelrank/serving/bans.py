"""The version of each user's latest ban or unban. Every shard has its own copy, which changes with its counts."""

from collections.abc import Collection, Mapping

from reelrank.serving.generation import TableName, Tables
from reelrank.serving.keys import key_prefix, row_key

BANS_PREFIX = key_prefix("ban")


def ban_key(user_id: str, shard: int) -> bytes:
    return row_key("ban", user_id, str(shard))


def ban_rows(versions: Mapping[str, int], shards: Collection[int]) -> dict[bytes, bytes]:
    return {ban_key(user_id, shard): b"%d" % version for user_id, version in versions.items() for shard in shards}


def read_bans(tables: Tables, user_ids: Collection[str], shard: int) -> dict[str, int]:
    user_of_key = {ban_key(user_id, shard): user_id for user_id in user_ids}
    return {user_of_key[key]: int(value) for key, value in tables[TableName.STATE].get_many(user_of_key).items()}
