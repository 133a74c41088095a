"""The redo record that a writer of format 1 left when it was killed. Its generation has one shard."""

import msgspec
from msgspec.structs import replace

from reelrank.serving.generation import Head, Progress, TableName, Tables
from reelrank.serving.redo import Redo

_KEY = b"redo"  # it holds the record, or else the number of its parts, whose keys begin so


class _Outcome(msgspec.Struct):
    progress: Progress


def unfinished_step(tables: Tables, head: Head) -> tuple[Head, Redo] | None:
    """That record, as the first step of a shard that has taken none."""
    if tables.generation.first_step == 1 or _KEY not in (rows := dict(tables[TableName.STATE].scan(_KEY))):
        return None
    content, *parts = rows.values()
    if isinstance(count := msgspec.msgpack.decode(content), int):
        if len(parts) < count:  # it was never begun on, or is wholly applied
            return None
        content = b"".join(parts)
    after = msgspec.msgpack.decode(content, type=_Outcome).progress
    record = replace(msgspec.msgpack.decode(content, type=Redo), deletions={TableName.STATE: list(rows)})
    return replace(head, offsets=after.offsets, tally=after.tally - tables.progress().tally), record
