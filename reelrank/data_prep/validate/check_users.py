"""The rules for rows about users."""

from typing import Any

import pyarrow as pa

from reelrank.data_prep.formats.base import OTHER
from reelrank.data_prep.parse.cells import folded, formulas_unescaped, numbers
from reelrank.data_prep.validate.checks import ID_RULE, Check, Checked, clean_ids, sift
from reelrank.domain.errors import Reason
from reelrank.domain.movies import tidied
from reelrank.warehouse.master.schemas import PROFILE_FIELDS, USER_PROFILES

MAX_AGE = 130
MAX_VALUE_LENGTH = 500

_NOT_KNOWN = {"", "n/a", "#n/a", "nan", "null", "\\n"}  # NA is Namibia, and `none` an occupation
_CHECKED = pa.schema(field for field in USER_PROFILES if field.name not in ("load", "source"))


class UserChecker:
    """Checks the batches of one file, and leaves out a row that says again what the last row on its user said."""

    def __init__(self) -> None:
        self._latest: dict[str, int] = {}

    def __call__(self, rows: pa.Table) -> Checked:
        """From text in `user_id`, any of `PROFILE_FIELDS` and other columns, to rows of `user_profiles`."""
        users = clean_ids(rows["user_id"].combine_chunks())
        names = [name for name in rows.column_names if name in PROFILE_FIELDS or name.startswith(OTHER)]
        values = pa.table({"user_id": users} | {name: formulas_unescaped(rows[name]) for name in names})
        if "age" in names:
            values = values.append_column("years", numbers(folded(rows["age"].combine_chunks())))
        checks = [Check(users.is_null(), Reason.BAD_USER_ID, f"the user id {ID_RULE}")]
        accepted, rejected, _ = sift("users", rows, values, checks)
        fresh = [row for row in map(_profile, accepted.to_pylist()) if self._is_news(row)]
        return Checked(pa.Table.from_pylist(fresh, _CHECKED), rejected, len(accepted) - len(fresh))

    def _is_news(self, row: dict[str, Any]) -> bool:
        said = hash(repr(row | {"position": None}))
        is_news = self._latest.get(row["user_id"]) != said
        self._latest[row["user_id"]] = said
        return is_news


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
    return profile | {"other": {name.removeprefix(OTHER): text for name, text in texts.items()} or None}
