"""Keeping erased authors out of an import. Of each of their rows, the quarantine gets only the line and the id."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.domain.erasure import ErasedUsers
from reelrank.features.reviews.authors import Authors
from reelrank.features.reviews.importing.chunk import Chunk
from reelrank.features.reviews.quarantine import Reason, author_of_rejected

_DETAIL = "the review's author was erased"
_WITHHELD = {"reason": Reason.ERASED_USER.value, "detail": _DETAIL, "raw": "", "reviewer_email": ""}


def drop_erased_reviews(chunk: Chunk, authors: Authors, erased: ErasedUsers) -> None:
    def is_covered(review_id: int, email: str | None, time_ms: int) -> bool:
        return erased.covers(authors.of_imported(review_id, email), time_ms)

    def is_of_erased(review_id: int | None, email: str | None, raw: str) -> bool:
        return erased.covers_reject(author_of_rejected(authors, review_id, email, raw))

    if erased:
        chunk.reject(_each(is_covered, chunk.rows, "id", "reviewer_email", "time_ms"), Reason.ERASED_USER, _DETAIL)
        _withhold(chunk, lambda rows: _each(is_of_erased, rows, "review_id", "reviewer_email", "raw"))


def drop_erased_details(chunk: Chunk, review_ids: pa.Array) -> None:
    """The photos or values of those reviews."""
    if len(review_ids):
        chunk.reject(pc.is_in(chunk["review_id"], review_ids), Reason.ERASED_USER, _DETAIL)
        _withhold(chunk, lambda rows: pc.is_in(rows["review_id"], review_ids))


def _each(test: Callable[..., bool], rows: pa.Table, *names: str) -> pa.Array:
    return pa.array(map(test, *(rows[name].to_pylist() for name in names)), pa.bool_())


def _withhold(chunk: Chunk, are_theirs: Callable[[pa.Table], pa.Array]) -> None:
    for index, rows in enumerate(chunk.rejected):
        theirs = are_theirs(rows)
        withheld = {name: pc.if_else(theirs, value, rows[name]) for name, value in _WITHHELD.items()}
        chunk.rejected[index] = pa.table({name: withheld.get(name, rows[name]) for name in rows.column_names})
