"""A request log has a line for each minute of a film. Together they are one watch."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reelrank.domain.times import DAY_MS
from reelrank.warehouse.ordering import pair_keys

IS_MINUTE = "is_minute"  # a column of events on their way in, never stored
LONGEST_PAUSE_MS = DAY_MS  # after a longer one, the user is watching the film again

WATCH_COLUMNS = ["user_id", "movie_id", "time_ms"]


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
