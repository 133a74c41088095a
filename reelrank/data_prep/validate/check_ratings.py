"""The rules of `domain.events`, applied to a whole batch of any format's rating rows."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.formats.base import WATCH_WORD, WATCHLIST_WORD, WITHDRAWAL_WORD
from reelrank.data_prep.options import DateOrder
from reelrank.data_prep.parse.cells import NO_TEXT, by_distinct_value, folded, is_null, numbers, trimmed
from reelrank.data_prep.parse.dates import parse_times
from reelrank.data_prep.parse.rows import with_columns
from reelrank.data_prep.validate.checks import ID_RULE, Check, Checked, check_ids, clean_ids, sift
from reelrank.data_prep.validate.scales import rescaled_steps
from reelrank.domain.errors import Reason
from reelrank.domain.events import TYPE_CODES, EventType
from reelrank.domain.scale import MAX_RATING, MICRO, Scale
from reelrank.domain.times import DAY_MS
from reelrank.settings import DEFAULT_KINDS
from reelrank.warehouse.master.event_order import IS_MINUTE

_WITHDRAWN, _WATCHED, _NO_NUMBER, _OFF_SCALE, _LISTED = -1, -2, -3, -4, -5


def check_ratings(
    rows: pa.Table,
    scale: Scale,
    received_ms: int,
    date_order: Callable[[], DateOrder],
    *,
    stored_on: Scale | None = None,
    kinds: Mapping[str, str] = DEFAULT_KINDS,
    first_checks: Sequence[Check] = (),
) -> Checked:
    """From text in `user_id`, `movie_id`, `rating` and perhaps `kind`, `show` and a `time_field`, to events."""
    ids, id_checks = check_ids(rows, "user_id", "movie_id")
    ratings = pc.dictionary_encode(rows["rating"].combine_chunks())
    steps = _steps(ratings.dictionary, scale)[ratings.indices.to_numpy()]
    if stored_on and stored_on != scale:
        rows, steps = _converted(rows, steps, scale, stored_on)
    number_rule = f"the rating must be a number, {WITHDRAWAL_WORD}, {WATCH_WORD} or {WATCHLIST_WORD}"
    checks = [
        *first_checks,
        *id_checks,
        Check(pa.array(steps == _NO_NUMBER), Reason.BAD_RATING, number_rule),
        Check(
            pa.array(steps == _OFF_SCALE),
            Reason.OFF_SCALE,
            f"the rating must be from {scale.minimum:g} to {scale.maximum:g} in steps of {scale.step:g}",
        ),
    ]
    times, time_checks = check_times(rows, received_ms, date_order)
    checks += time_checks
    types = np.full(len(rows), TYPE_CODES[EventType.RATING], np.int8)
    types[steps == _WITHDRAWN] = TYPE_CODES[EventType.WITHDRAWAL]
    types[is_watch := steps == _WATCHED] = TYPE_CODES[EventType.WATCH]
    types[is_listed := steps == _LISTED] = TYPE_CODES[EventType.WATCHLIST]
    events = ids | {"type": types, "steps": pa.array(steps, mask=steps < 0), "time_ms": times}
    if "kind" in rows.column_names:
        events["kind"] = by_distinct_value(rows["kind"].combine_chunks(), lambda cells: _kind_codes(cells, kinds))
        rule = f"the kind must be one of {', '.join(kinds)}, as the setting `kinds` has them"
        checks.append(Check(_is_lost(rows["kind"], events["kind"]), Reason.UNKNOWN_KIND, rule))
    if "show" in rows.column_names:
        events["show"] = clean_ids(rows["show"].combine_chunks())
        checks.append(Check(_is_lost(rows["show"], events["show"]), Reason.MALFORMED, f"the show {ID_RULE}"))
    if IS_MINUTE in rows.column_names:
        events[IS_MINUTE] = rows[IS_MINUTE]
    subjects = pc.if_else(is_watch, "watches", "ratings") if is_watch.any() else "ratings"
    subjects = pc.if_else(is_listed, "lists", subjects) if is_listed.any() else subjects
    return sift(subjects, rows, pa.table(events), checks)


def check_times(rows: pa.Table, received_ms: int, date_order: Callable[[], DateOrder]) -> tuple[pa.Array, list[Check]]:
    """They are null in a file without any."""
    if not (field := time_field(rows)):
        return pa.nulls(len(rows), pa.int64()), []
    times = parse_times(rows[field].combine_chunks(), date_order, numbers_are_days=field == "date")
    return times, [
        Check(times.is_null(), Reason.BAD_TIME, "the time must be a date, or seconds or milliseconds since 1970"),
        Check(pc.less(times, 0), Reason.BAD_TIME, "the time is before 1970"),
        Check(pc.greater(times, received_ms + DAY_MS), Reason.FUTURE_TIME, "the time is more than a day ahead"),
    ]


def time_field(rows: pa.Table) -> str | None:
    """The two differ in what a small number means."""
    return next((field for field in ("timestamp", "date") if field in rows.column_names), None)


def count_ratings(rows: pa.Table) -> Counter[float]:
    """How often each number occurs that some scale could have. Rounding bounds how many there can be."""
    counts = pc.value_counts(rows["rating"].combine_chunks())
    values = numbers(folded(counts.field("values"))).to_numpy(zero_copy_only=False)
    is_plausible = (values >= 0) & (values <= MAX_RATING)
    distinct, places = np.unique(np.round(values[is_plausible], 3), return_inverse=True)
    totals = np.bincount(places, counts.field("counts").to_numpy()[is_plausible]).astype(np.int64)
    return Counter(dict(zip(distinct.tolist(), totals.tolist(), strict=True)))


def _steps(cells: pa.Array, scale: Scale) -> np.ndarray:
    cells = folded(cells)
    ratings = numbers(cells).to_numpy(zero_copy_only=False)
    with np.errstate(all="ignore"):
        steps, remainder = np.divmod(np.round(ratings * MICRO) - scale.minimum_micro, scale.step_micro)
    return np.select(
        [
            pc.equal(cells, WITHDRAWAL_WORD).to_numpy(zero_copy_only=False),
            pc.equal(cells, WATCH_WORD).to_numpy(zero_copy_only=False),
            pc.equal(cells, WATCHLIST_WORD).to_numpy(zero_copy_only=False),
            ~np.isfinite(ratings),
            (remainder != 0) | (steps < 0) | (steps >= scale.levels),
        ],
        [_WITHDRAWN, _WATCHED, _LISTED, _NO_NUMBER, _OFF_SCALE],
        steps,
    ).astype(np.int8)


def _converted(rows: pa.Table, steps: np.ndarray, source: Scale, target: Scale) -> tuple[pa.Table, np.ndarray]:
    """The cells change too, because a quarantined row comes back as a plain table on the home's scale."""
    steps = np.where(steps < 0, steps, rescaled_steps(source, target)[np.maximum(steps, 0)])
    texts = pa.array(f"{rating:g}" for rating in target.ratings).take(pa.array(steps, mask=steps < 0))
    # A value that is off the file's scale might be on the home's, and must not slip in uncorrected.
    marked = pc.binary_join_element_wise(rows["rating"], f"(not on {source})", " ")
    cells = pc.coalesce(texts, pc.if_else(steps == _OFF_SCALE, marked, rows["rating"]))
    return with_columns(rows, rating=cells), steps


def _kind_codes(cells: pa.Array, kinds: Mapping[str, str]) -> pa.Array:
    """From a code, or the name that it stands for, in any case."""
    spellings = {name.lower(): code for code, name in kinds.items()} | {code.lower(): code for code in kinds}
    cells = trimmed(cells)
    loosely = pa.array(spellings.values()).take(pc.index_in(pc.utf8_lower(cells), pa.array(list(spellings))))
    return pc.coalesce(pc.if_else(pc.is_in(cells, pa.array(list(kinds))), cells, NO_TEXT), loosely)


def _is_lost(cells: pa.ChunkedArray, values: pa.Array) -> pa.Array:
    return pc.and_not(values.is_null(), is_null(cells.combine_chunks()))
