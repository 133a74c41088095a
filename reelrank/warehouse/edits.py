"""The edits and bans in master data, read without Spark. They are few, beside the ratings."""

from collections.abc import Sequence
from typing import Any

import msgspec
import pyarrow.compute as pc

from reelrank.domain.movies import final_targets
from reelrank.domain.votes import event_version
from reelrank.warehouse.manifest import Load
from reelrank.warehouse.storage import Storage


def latest_edits(storage: Storage, loads: Sequence[Load], field: str) -> dict[str, Any]:
    """The value that editors last gave the field, by movie id."""
    parts = storage.read_loads("movie_edits", loads, ["movie_id", "field", "value", "time_ms"])
    edits = [row for part in parts for row in part.filter(pc.field("field") == field).to_pylist()]
    edits.sort(key=lambda row: (row["time_ms"], row["value"].encode()))
    return {row["movie_id"]: msgspec.json.decode(row["value"]) for row in edits}


def current_aliases(storage: Storage, loads: Sequence[Load]) -> dict[str, str]:
    merges = latest_edits(storage, loads, "merged_into")
    return final_targets({movie_id: target for movie_id, target in merges.items() if target})


def current_bans(storage: Storage, loads: Sequence[Load]) -> dict[str, int]:
    """The version of each user's latest ban or unban."""
    rows = (row for part in storage.read_loads("user_bans", loads) for row in part.to_pylist())
    return dict(sorted((row["user_id"], event_version(row["time_ms"], 0, not row["banned"])) for row in rows))
