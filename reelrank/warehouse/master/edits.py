"""The edits in master data, read without Spark. They are few, beside the ratings."""

from collections.abc import Sequence
from typing import Any

import msgspec
import pyarrow.compute as pc

from reelrank.domain.movies import MovieState, final_targets
from reelrank.warehouse.master.manifest import Load
from reelrank.warehouse.master.storage import Storage


def latest_edits(storage: Storage, loads: Sequence[Load], field: str) -> dict[str, Any]:
    """The value that editors last gave the field, by movie id."""
    states: dict[str, MovieState] = {}
    for part in storage.read_loads("movie_edits", loads, ["movie_id", "field", "value", "time_ms"]):
        for edit in part.filter(pc.field("field") == field).to_pylist():
            state = states.get(edit["movie_id"]) or MovieState(edit["movie_id"])
            states[state.movie_id] = state.edited({field: msgspec.json.decode(edit["value"])}, edit["time_ms"])
    return {movie_id: getattr(state, field) for movie_id, state in states.items()}


def current_aliases(storage: Storage, loads: Sequence[Load]) -> dict[str, str]:
    merges = latest_edits(storage, loads, "merged_into")
    return final_targets({movie_id: target for movie_id, target in merges.items() if target})
