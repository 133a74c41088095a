"""Puts events in the order in which they are stored, and finds the duplicates among them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from reelrank.domain.times import DAY_MS
from reelrank.domain.votes import counted_time

# A duplicate repeats all of these.
IDENTITY = ["user_id", "movie_id", "type", "steps", "time_ms"]

_Integers = NDArray[np.int64]
IS_MINUTE = "is_minute"  # a column of events on their way in, never stored
LONGEST_PAUSE_MS = DAY_MS  # after a longer one, the user is watching the film again

WATCH_COLUMNS = ["user_id", "movie_id", "time_ms"]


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
    return paired(ranked(events["user_id"])[1], ranked(events["movie_id"])[1])


def paired(first: _Integers, second: _Integers) -> _Integers:
    """One number for each two ranks, rising with the first and then the second."""
    pairs: _Integers = first * (second.max() + 1) + second
    return pairs


def receipt_times(events: pa.Table, now_ms: int) -> _Integers:
    """Now, unless they say. Those dated ahead count as of their receipt, so a pair's are spaced out, in order."""
    if "received_ms" in events.column_names:
        return np.array(events["received_ms"].fill_null(now_ms))
    received_ms, times = np.full(len(events), now_ms), events["time_ms"].to_numpy()
    if len(ahead := np.flatnonzero(counted_time(times, received_ms) < times)):
        pairs = pair_keys(events.take(ahead))
        distinct, places = np.unique(np.stack([pairs, times[ahead]]), axis=1, return_inverse=True)
        received_ms[ahead] -= np.searchsorted(distinct[0], pairs, "right") - 1 - places
    return received_ms


def repeated_rows(events: pa.Table, earlier: pa.Table) -> pa.Table:
    """For each of the `events` that `earlier` holds too: its index as `row`, and its `received_ms` there."""
    numbered = _comparable(events.select(IDENTITY)).append_column("row", pa.array(np.arange(len(events))))
    repeated = numbered.join(_comparable(earlier.select([*IDENTITY, "received_ms"])), IDENTITY, join_type="inner")
    return repeated.select(["row", "received_ms"])


def _comparable(events: pa.Table) -> pa.Table:
    """Nulls equal nothing, so withdrawals and watches get steps of their own."""
    return events.set_column(events.column_names.index("steps"), "steps", pc.fill_null(events["steps"], -1))


def ranked(ids: pa.ChunkedArray) -> tuple[pa.Array, _Integers]:
    """The different ids in order, and the place of each of `ids` among them."""
    encoded = pc.dictionary_encode(ids.combine_chunks())
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    return encoded.dictionary.take(order), np.argsort(order)[encoded.indices.to_numpy()]


def join_minutes(events: pa.Table, stored: list[pa.Table]) -> pa.Table:
    """Gives every minute the time of its watch, which makes all but one of them duplicates.

    That is the time of its first minute, unless it goes on with one of the `stored` watches.
    """
    is_minute = events[IS_MINUTE].fill_null(False).combine_chunks()
    minutes = events.select(WATCH_COLUMNS).filter(is_minute)
    everything = pa.concat_tables([minutes, *stored])
    pairs, times = pair_keys(everything), everything["time_ms"].to_numpy()
    order = np.lexsort([times, pairs])
    pairs, times = pairs[order], times[order]
    begins = (np.diff(pairs, prepend=-1) != 0) | (np.diff(times, prepend=0) > LONGEST_PAUSE_MS)
    starts = np.flatnonzero(begins)
    stored_times = np.maximum.reduceat(np.where(order >= len(minutes), times, -1), starts)
    watch_times = np.empty_like(times)
    watch_times[order] = np.where(stored_times < 0, times[starts], stored_times)[np.cumsum(begins) - 1]
    joined = pc.replace_with_mask(events["time_ms"].combine_chunks(), is_minute, pa.array(watch_times[: len(minutes)]))
    return events.set_column(events.column_names.index("time_ms"), "time_ms", joined)
