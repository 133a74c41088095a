"""The rules of `domain.events`, applied to a whole batch of any format's rating rows."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.cells import numbers, trimmed
from reelrank.data_prep.checks import ID_RULE, Check, Checked, clean_ids, sift
from reelrank.data_prep.dates import parse_times
from reelrank.data_prep.options import DateOrder
from reelrank.domain.errors import Reason
from reelrank.domain.events import EventType
from reelrank.domain.scale import MICRO, Scale
from reelrank.domain.times import DAY_MS
from reelrank.warehouse.schemas import TYPE_CODES

WITHDRAWAL_WORD = "delete"
TIME_FIELDS = ("timestamp", "date")  # they differ in what a small number means

_WITHDRAWN, _NO_NUMBER, _OFF_SCALE = -1, -2, -3


def check_ratings(rows: pa.Table, scale: Scale, received_ms: int, date_order: Callable[[], DateOrder]) -> Checked:
    """From text in `user_id`, `movie_id`, `rating` and perhaps one of `TIME_FIELDS`, to master data's events."""
    users, movies = (clean_ids(rows[field].combine_chunks()) for field in ("user_id", "movie_id"))
    ratings = pc.dictionary_encode(rows["rating"].combine_chunks())
    steps = _steps(ratings.dictionary, scale)[ratings.indices.to_numpy()]
    checks = [
        Check(users.is_null(), Reason.BAD_USER_ID, f"the user id {ID_RULE}"),
        Check(movies.is_null(), Reason.BAD_MOVIE_ID, f"the movie id {ID_RULE}"),
        Check(pa.array(steps == _NO_NUMBER), Reason.BAD_RATING, f"the rating must be a number, or {WITHDRAWAL_WORD}"),
        Check(
            pa.array(steps == _OFF_SCALE),
            Reason.OFF_SCALE,
            f"the rating must be from {scale.minimum:g} to {scale.maximum:g} in steps of {scale.step:g}",
        ),
    ]
    if field := time_field(rows):
        times = parse_times(rows[field].combine_chunks(), date_order, numbers_are_days=field == "date")
        checks += [
            Check(times.is_null(), Reason.BAD_TIME, "the time must be a date, or seconds or milliseconds since 1970"),
            Check(pc.less(times, 0), Reason.BAD_TIME, "the time is before 1970"),
            Check(pc.greater(times, received_ms + DAY_MS), Reason.FUTURE_TIME, "the time is more than a day ahead"),
        ]
    else:
        times = pa.nulls(len(rows), pa.int64())
    is_withdrawal = steps == _WITHDRAWN
    types = np.where(is_withdrawal, np.int8(TYPE_CODES[EventType.WITHDRAWAL]), np.int8(TYPE_CODES[EventType.RATING]))
    events = {
        "user_id": users,
        "movie_id": movies,
        "type": types,
        "steps": pa.array(steps, mask=is_withdrawal),
        "time_ms": times,
    }
    return sift("ratings", rows, pa.table(events), checks)


def time_field(rows: pa.Table) -> str | None:
    return next((field for field in TIME_FIELDS if field in rows.column_names), None)


def _steps(cells: pa.Array, scale: Scale) -> np.ndarray:
    cells = pc.utf8_lower(trimmed(pc.utf8_normalize(cells, "NFKC")))
    ratings = numbers(cells).to_numpy(zero_copy_only=False)
    with np.errstate(all="ignore"):
        steps, remainder = np.divmod(np.round(ratings * MICRO) - scale.minimum_micro, scale.step_micro)
    return np.select(
        [
            pc.equal(cells, WITHDRAWAL_WORD).to_numpy(zero_copy_only=False),
            ~np.isfinite(ratings),
            (remainder != 0) | (steps < 0) | (steps >= scale.levels),
        ],
        [_WITHDRAWN, _NO_NUMBER, _OFF_SCALE],
        steps,
    ).astype(np.int8)
