"""The `lookups` table: what each step has answered."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import bindparam, delete, func, insert, select, tuple_

from reelrank.data_prep.enrichment.step import Subject
from reelrank.db.database import Database
from reelrank.db.tables import lookups
from reelrank.domain.times import days_ago_ms

MAX_INVALID_ANSWERS = 3
MISSING_DAYS = 30  # after which the source is asked again, since it may have learned of the id

_PAGE_ROWS = 900  # within any database's limit on parameters


class Outcome(StrEnum):
    """These values are stored."""

    FOUND = "found"
    MISSING = "missing"
    INVALID = "invalid"
    FAILED = "failed"


class Lookup(NamedTuple):
    step: str
    subject: Subject
    subject_id: str
    outcome: Outcome
    fields: dict[str, Any]  # or the `error`
    attempts: int  # that the source answered; an outage uses none up
    updated_ms: int


class Due(NamedTuple):
    """An id to ask about. In their order, the never asked come first and then the longest waiting."""

    asked_ms: int
    attempts: int
    subject_id: str


class LookupCache:
    def __init__(self, database: Database, *, refresh: bool = False) -> None:
        self._database = database
        self._expired_ms = days_ago_ms(0 if refresh else MISSING_DAYS)

    def due(self, step: str, subject: Subject, ids: Sequence[str]) -> Iterator[Due]:
        """Those of `ids` that are worth asking the step about."""
        query = select(lookups.c.subject_id, lookups.c.outcome, lookups.c.attempts, lookups.c.updated_ms)
        query = query.where(lookups.c.step == step, lookups.c.subject == subject)
        for start in range(0, len(ids), _PAGE_ROWS):
            page = ids[start : start + _PAGE_ROWS]
            asked = {row.subject_id: row for row in self._database.query(query.where(lookups.c.subject_id.in_(page)))}
            for subject_id in page:
                if (row := asked.get(subject_id)) is None:
                    yield Due(0, 0, subject_id)
                elif row.outcome in (Outcome.FAILED, Outcome.INVALID) and row.attempts < MAX_INVALID_ANSWERS:
                    yield Due(row.updated_ms, row.attempts, subject_id)
                elif row.outcome != Outcome.FOUND and row.updated_ms <= self._expired_ms:
                    yield Due(row.updated_ms, 0, subject_id)

    def save(self, results: Sequence[Lookup]) -> None:
        rows = [result._asdict() for result in results]
        earlier = delete(lookups).where(*(column == bindparam(column.name) for column in lookups.primary_key))
        with self._database.transaction() as connection:
            connection.execute(earlier, rows)
            connection.execute(insert(lookups), rows)

    def found(self, subject: Subject) -> Iterator[list[Lookup]]:
        """In pages, ordered by step. No transaction stays open between them."""
        key = tuple_(*lookups.primary_key)
        query = select(lookups).where(lookups.c.subject == subject, lookups.c.outcome == Outcome.FOUND)
        query = query.order_by(*lookups.primary_key).limit(_PAGE_ROWS)
        last: tuple[str, ...] = "", "", ""
        while page := [Lookup(*row) for row in self._database.query(query.where(key > last))]:
            yield page
            last = page[-1][:3]

    def version(self, subject: Subject) -> tuple[int, int | None]:
        """It changes whenever the result of `found` does."""
        query = select(func.count(), func.max(lookups.c.updated_ms))
        query = query.where(lookups.c.subject == subject, lookups.c.outcome == Outcome.FOUND)
        [(count, newest_ms)] = self._database.query(query)
        return count, newest_ms
