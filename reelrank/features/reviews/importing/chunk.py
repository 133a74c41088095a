"""Some rows of a file on their way in, with those that have been turned away so far."""

from collections import Counter
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.parse.rows import with_columns
from reelrank.domain.erasure import ErasedUsers
from reelrank.domain.tally import Tally
from reelrank.features.reviews.authors import Authors
from reelrank.features.reviews.importing.cells import storable
from reelrank.features.reviews.quarantine import Reason, author_of_rejected

# Of each row of an erased author, the quarantine gets only the line and the id.
_ERASED = "the review's author was erased"
_WITHHELD = {"reason": Reason.ERASED_USER.value, "detail": _ERASED, "raw": "", "reviewer_email": ""}


class Chunk:
    """`rows` has `line` and `raw` beside the columns to store."""

    def __init__(self, source: pa.Table, columns: dict[str, pa.Array], review_id: str | None) -> None:
        self.rows = pa.table({"line": source["position"], "raw": source["raw"]} | columns)
        self.last_line: int = source["position"][-1].as_py()
        self.rejected: list[pa.Table] = []
        self._review_id = review_id
        self._duplicates = 0
        faults = source["fault"]
        self.reject(faults.is_valid(), Reason.MALFORMED, faults.drop_null())

    def __getitem__(self, name: str) -> pa.Array:
        return self.rows[name].combine_chunks()

    def require(self, name: str, reason: Reason, detail: str) -> None:
        if self.rows[name].null_count:
            self.reject(self[name].is_null(), reason, detail)

    def reject(self, is_bad: pa.Array, reason: Reason, detail: str | pa.Array) -> None:
        if not pc.any(is_bad).as_py():
            return
        bad, self.rows = self.rows.filter(is_bad), self.rows.filter(pc.invert(is_bad))
        has_email = "reviewer_email" in bad.column_names and reason is not Reason.MALFORMED
        columns = {
            "line": bad["line"],
            "reason": pa.repeat(reason.value, len(bad)),
            "detail": pa.repeat(detail, len(bad)) if isinstance(detail, str) else detail,
            "raw": storable(bad["raw"].combine_chunks()),
            "review_id": bad[self._review_id] if self._review_id else pa.nulls(len(bad), pa.int64()),
            "reviewer_email": bad["reviewer_email"].fill_null("") if has_email else pa.nulls(len(bad), pa.string()),
        }
        self.rejected.append(pa.table(columns))

    def drop_duplicates(self, is_duplicate: pa.Array) -> None:
        self._duplicates += pc.sum(is_duplicate, min_count=0).as_py()
        self.rows = self.rows.filter(pc.invert(is_duplicate))

    def tally(self) -> Tally:
        reasons = Counter(reason for rows in self.rejected for reason in rows["reason"].to_pylist())
        return Tally(len(self.rows), self._duplicates, dict(reasons))


def drop_erased_reviews(chunk: Chunk, authors: Authors, erased: ErasedUsers) -> None:
    def is_covered(review_id: int, email: str | None, time_ms: int) -> bool:
        return erased.covers(authors.of_imported(review_id, email), time_ms)

    def is_of_erased(review_id: int | None, email: str | None, raw: str) -> bool:
        return erased.covers_reject(author_of_rejected(authors, review_id, email, raw))

    if erased:
        chunk.reject(_each(is_covered, chunk.rows, "id", "reviewer_email", "time_ms"), Reason.ERASED_USER, _ERASED)
        _withhold(chunk, lambda rows: _each(is_of_erased, rows, "review_id", "reviewer_email", "raw"))


def drop_erased_details(chunk: Chunk, review_ids: pa.Array) -> None:
    """The photos or values of those reviews."""
    if len(review_ids):
        chunk.reject(pc.is_in(chunk["review_id"], review_ids), Reason.ERASED_USER, _ERASED)
        _withhold(chunk, lambda rows: pc.is_in(rows["review_id"], review_ids))


def _each(test: Callable[..., bool], rows: pa.Table, *names: str) -> pa.Array:
    return pa.array(map(test, *(rows[name].to_pylist() for name in names)), pa.bool_())


def _withhold(chunk: Chunk, are_theirs: Callable[[pa.Table], pa.Array]) -> None:
    for index, rows in enumerate(chunk.rejected):
        theirs = are_theirs(rows)
        withheld = {name: pc.if_else(theirs, value, rows[name]) for name, value in _WITHHELD.items()}
        chunk.rejected[index] = with_columns(rows, **withheld)
