"""The rows of hql/vote_counts.hql, made by sorting. Between its two halves, Spark brings each movie's votes together.

A vote travels as 32 bits: its day since 1970, and then its steps.
"""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from reelrank.batch.winners import Winners
from reelrank.domain.events import SECTIONS
from reelrank.domain.times import DAY_MS
from reelrank.domain.votes import CODES, WITHDRAWN
from reelrank.warehouse.ordering import ranked, run_starts

VOTES = pa.schema({"movie_id": pa.string(), "votes": pa.binary()})
COUNTS = pa.schema(
    {
        "movie_id": pa.string(),
        "steps": pa.int8(),
        "month": pa.date32(),
        "day": pa.date32(),
        "votes": pa.int64(),
        "total_steps": pa.int64(),
    }
)

_VOTE_BITS = 32
_VOTE_BYTES = _VOTE_BITS // 8


def votes_by_movie(winners: Winners, banned: Collection[str]) -> pa.RecordBatch:
    """Those that count."""
    steps = winners.versions % CODES
    counts = (winners.sections == SECTIONS.index("votes")) & (steps != WITHDRAWN)
    if banned:
        counts &= ~pc.is_in(winners.user_ids, pa.array(list(banned))).to_numpy(zero_copy_only=False)[winners.users]
    days = winners.versions // (CODES * DAY_MS)
    keys = np.sort((winners.movies << _VOTE_BITS | days * CODES + steps)[counts])
    starts = run_starts(movies := keys >> _VOTE_BITS)
    offsets = (np.append(starts, len(keys)) * _VOTE_BYTES).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(keys.astype("<u4"))]
    votes = pa.Array.from_buffers(pa.binary(), len(starts), buffers)
    return pa.record_batch([winners.movie_ids.take(movies[starts]), votes], VOTES)


def count_votes(batches: Sequence[pa.RecordBatch], first_day: int) -> pa.Table:
    """`batches` are from `votes_by_movie`, and hold all the votes of their movies."""
    if not len(held := pa.Table.from_batches(batches, VOTES)):
        return COUNTS.empty_table()
    movie_ids, owners = ranked(held["movie_id"])
    movies = owners.repeat(pc.binary_length(held["votes"]).to_numpy() // _VOTE_BYTES)
    days, steps = np.divmod(np.frombuffer(b"".join(held["votes"].to_pylist()), "<u4"), CODES)
    months = _month_starts(days)
    periods = np.where(days >= first_day, days, months)

    by_steps = _totals(movie_ids, movies, steps, steps)
    by_period = _totals(movie_ids, movies, periods, steps)
    starts = by_period.pop("group")
    dated = {
        "month": pa.array(_month_starts(starts), pa.date32()),
        "day": pa.array(starts, pa.date32(), mask=starts < first_day),
    }
    by_steps["steps"] = by_steps.pop("group").astype(np.int8)
    parts = COUNTS.empty_table(), pa.table(by_steps), pa.table(by_period | dated)
    return pa.concat_tables(parts, promote_options="default")


def _totals(
    movie_ids: pa.Array, movies: NDArray[np.int64], groups: NDArray[np.integer], steps: NDArray[np.integer]
) -> dict[str, pa.Array]:
    """Columns with a row for each movie and group, in order."""
    keys = np.sort(movies << _VOTE_BITS | groups * CODES + steps)
    firsts = keys[starts := run_starts(keys // CODES)]
    return {
        "movie_id": movie_ids.take(firsts >> _VOTE_BITS),
        "group": (firsts.astype(np.uint32) // CODES).astype(np.int32),
        "votes": np.diff(starts, append=len(keys)),
        "total_steps": np.add.reduceat(keys & WITHDRAWN, starts),
    }


def _month_starts(days: NDArray[np.integer]) -> NDArray[np.int32]:
    calendar = np.arange(int(days.max()) + 1).astype("datetime64[D]")
    starts: NDArray[np.int32] = calendar.astype("datetime64[M]").astype(calendar.dtype).astype(np.int32)[days]
    return starts
