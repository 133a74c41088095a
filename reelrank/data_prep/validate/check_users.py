"""The rules for rows about users: their profiles, and the tags that they gave."""

import logging
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.formats.base import OTHER
from reelrank.data_prep.options import DateOrder
from reelrank.data_prep.parse.cells import by_distinct_value, folded, formulas_unescaped, numbers
from reelrank.data_prep.validate.check_ratings import check_times
from reelrank.data_prep.validate.checks import Check, Checked, check_ids, is_news, sift
from reelrank.domain.errors import Reason
from reelrank.domain.movies import tidied
from reelrank.domain.profiles import MAX_AGE, MAX_VALUE_LENGTH, field_name
from reelrank.warehouse.master.schemas import PROFILE_FIELDS, USER_PROFILES

logger = logging.getLogger(__name__)

MAX_TAG_LENGTH = 255

_NOT_KNOWN = {"", "n/a", "#n/a", "nan", "null", "\\n"}  # NA is Namibia, and `none` an occupation
_CHECKED = pa.schema(field for field in USER_PROFILES if field.name not in ("load", "source"))


def check_users(rows: pa.Table, latest: dict[str, int]) -> Checked:
    """From text in `user_id`, any of `PROFILE_FIELDS` and other columns, to rows of `user_profiles`.

    A row that says again what the last row on its user said is left out. The batches of one file share `latest`.
    """
    ids, checks = check_ids(rows, "user_id")
    names = [name for name in rows.column_names if name in PROFILE_FIELDS or name.startswith(OTHER)]
    values = pa.table(ids | {name: formulas_unescaped(rows[name]) for name in names})
    for name in names:
        if cut := pc.sum(pc.greater(pc.utf8_length(values[name]), MAX_VALUE_LENGTH)).as_py():
            logger.warning("Cut %d values of %r to %d characters", cut, name.removeprefix(OTHER), MAX_VALUE_LENGTH)
    if "age" in names:
        values = values.append_column("years", numbers(folded(rows["age"].combine_chunks())))
    accepted, rejected, _ = sift("users", rows, values, checks)
    fresh = [row for row in map(_profile, accepted.to_pylist()) if is_news(latest, row["user_id"], row)]
    return Checked(pa.Table.from_pylist(fresh, _CHECKED), rejected, len(accepted) - len(fresh))


def _profile(row: dict[str, Any]) -> dict[str, Any]:
    """An age that is no number of years, such as 25-34, is kept among the others."""
    profile = {name: row.pop(name) for name in ("user_id", "position")}
    years = row.pop("years", None)
    texts = {
        name: text[:MAX_VALUE_LENGTH] for name, cell in row.items() if (text := tidied(cell)).lower() not in _NOT_KNOWN
    }
    profile |= {name: texts.pop(name, None) for name in PROFILE_FIELDS if name != "age"}
    if years is not None and 0 <= years <= MAX_AGE:
        profile["age"] = int(years)
        del texts["age"]
    others = {name.removeprefix(OTHER): text for name, text in texts.items()}
    for header in (header for header, text in others.items() if text.endswith(".0")):
        if field_name(header) == "birth_year":  # as a spreadsheet gives a column of numbers that has gaps
            others[header] = others[header].removesuffix(".0")
    return profile | {"other": others or None}


def check_tags(rows: pa.Table, received_ms: int, date_order: Callable[[], DateOrder]) -> Checked:
    """From text in `user_id`, `movie_id`, `tag` and perhaps a time, to rows of `user_tags`."""
    ids, checks = check_ids(rows, "user_id", "movie_id")
    tags = by_distinct_value(rows["tag"].combine_chunks(), _tidied)
    times, time_checks = check_times(rows, received_ms, date_order)
    is_unfit = pc.or_(pc.equal(tags, ""), pc.greater(pc.utf8_length(tags), MAX_TAG_LENGTH))
    checks += Check(is_unfit, Reason.MALFORMED, f"the tag must be 1 to {MAX_TAG_LENGTH} characters"), *time_checks
    values = ids | {"tag": tags, "removed": pa.repeat(False, len(rows)), "time_ms": times}
    return sift("tags", rows, pa.table(values), checks)


def _tidied(cells: pa.Array) -> pa.Array:
    return pa.array(map(tidied, formulas_unescaped(cells).to_pylist()), pa.string())
