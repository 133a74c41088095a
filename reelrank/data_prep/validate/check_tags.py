"""The rules for rows of users' tags."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.options import DateOrder
from reelrank.data_prep.parse.cells import by_distinct_value, formulas_unescaped
from reelrank.data_prep.validate.check_ratings import check_times
from reelrank.data_prep.validate.checks import ID_RULE, Check, Checked, clean_ids, sift
from reelrank.domain.errors import Reason
from reelrank.domain.movies import tidied

MAX_TAG_LENGTH = 255


def check_tags(rows: pa.Table, received_ms: int, date_order: Callable[[], DateOrder]) -> Checked:
    """From text in `user_id`, `movie_id`, `tag` and perhaps a time, to rows of `user_tags`."""
    users, movies = (clean_ids(rows[field].combine_chunks()) for field in ("user_id", "movie_id"))
    tags = by_distinct_value(rows["tag"].combine_chunks(), _tidied)
    times, time_checks = check_times(rows, received_ms, date_order)
    is_unfit = pc.or_(pc.equal(tags, ""), pc.greater(pc.utf8_length(tags), MAX_TAG_LENGTH))
    checks = [
        Check(users.is_null(), Reason.BAD_USER_ID, f"the user id {ID_RULE}"),
        Check(movies.is_null(), Reason.BAD_MOVIE_ID, f"the movie id {ID_RULE}"),
        Check(is_unfit, Reason.MALFORMED, f"the tag must be 1 to {MAX_TAG_LENGTH} characters"),
        *time_checks,
    ]
    values = {
        "user_id": users,
        "movie_id": movies,
        "tag": tags,
        "removed": pa.repeat(False, len(rows)),
        "time_ms": times,
    }
    return sift("tags", rows, pa.table(values), checks)


def _tidied(cells: pa.Array) -> pa.Array:
    return pa.array(map(tidied, formulas_unescaped(cells).to_pylist()), pa.string())
