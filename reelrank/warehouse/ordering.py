"""Puts events in the order in which they are stored, and finds the duplicates among them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

# A duplicate repeats all of these.
IDENTITY = ["user_id", "movie_id", "type", "steps", "time_ms"]

_Integers = NDArray[np.int64]


def sort_events(events: pa.Table, undated_ms: int) -> tuple[pa.Table, pa.Table]:
    """Sort by user and movie, and date the undated. Returns the events to keep and the duplicates."""
    pairs = pair_keys(events)
    order = np.argsort(pairs, kind="stable")
    pairs = pairs[order]
    starts_pair = np.diff(pairs, prepend=-1) != 0
    if events["time_ms"].null_count:
        # Order only matters within a pair, so a million undated rows do not reach a thousand seconds ahead.
        places = np.arange(len(order))
        repeats = np.empty_like(order)
        repeats[order] = places - np.maximum.accumulate(np.where(starts_pair, places, 0))
        times = pc.coalesce(events["time_ms"], pa.array(undated_ms + repeats))
        events = events.set_column(events.column_names.index("time_ms"), "time_ms", times)

    # Few pairs occur twice, so only those are sorted further.
    contested = np.flatnonzero(~(starts_pair & np.append(starts_pair[1:], True)))
    rivals = _comparable(events.select(["type", "steps", "time_ms"]).take(order[contested]))
    keys = np.stack([*(column.to_numpy() for column in rivals.columns), pairs[contested]])
    by_key = np.lexsort(keys)
    is_duplicate = np.zeros(len(order), bool)
    is_duplicate[contested[by_key][1:]] = ~np.diff(keys[:, by_key]).any(axis=0)
    return events.take(order[~is_duplicate]), events.take(order[is_duplicate])


def pair_keys(events: pa.Table) -> _Integers:
    """A number for each user and movie, rising as they do."""
    return paired(ranks(events["user_id"]), ranks(events["movie_id"]))


def paired(first: _Integers, second: _Integers) -> _Integers:
    """One number for each two ranks, rising with the first and then the second."""
    pairs: _Integers = first * (second.max() + 1) + second
    return pairs


def repeated_rows(events: pa.Table, earlier: pa.Table) -> _Integers:
    """The indices of the `events` that `earlier` holds too."""
    numbered = _comparable(events.select(IDENTITY)).append_column("row", pa.array(np.arange(len(events))))
    repeated = numbered.join(_comparable(earlier.select(IDENTITY)), IDENTITY, join_type="left semi")
    rows: _Integers = repeated["row"].to_numpy()
    return rows


def _comparable(events: pa.Table) -> pa.Table:
    """Nulls equal nothing, so withdrawals and watches get steps of their own."""
    return events.set_column(events.column_names.index("steps"), "steps", pc.fill_null(events["steps"], -1))


def ranks(ids: pa.ChunkedArray) -> _Integers:
    """A number for each id, rising as they do."""
    encoded = pc.dictionary_encode(ids.combine_chunks())
    numbers: _Integers = pc.rank(encoded.dictionary).to_numpy().astype(np.int64)[encoded.indices.to_numpy()]
    return numbers
