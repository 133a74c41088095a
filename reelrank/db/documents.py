"""State that every host of a site shares, such as the manifest. Each piece is one row of JSON in the database."""

import secrets
import time
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
from sqlalchemy import Connection, bindparam, case, select, update

from reelrank.db.database import Database
from reelrank.db.server import insert_if_new
from reelrank.db.tables import documents
from reelrank.domain.errors import ReelrankError, Unavailable

T = TypeVar("T")

_OUTAGE_SECONDS = 10
_IF_CHANGED = select(documents.c.version, case((documents.c.version != bindparam("known"), documents.c.content))).where(
    documents.c.name == bindparam("name")
)


class Versioned(NamedTuple, Generic[T]):
    value: T
    version: str  # empty if it has never been written


class Document(Generic[T]):
    """Every write names the version that it read, so none overwrites a change that it has not seen."""

    def __init__(self, database: Database, name: str, kind: Any, default: T) -> None:
        self.name = name
        self._database = database
        self._kind = kind
        self._absent = self._known = Versioned(default, "")
        self._ask_at = 0.0

    def read(self) -> T:
        """The value is shared: do not change it in place."""
        return self.read_versioned().value

    def read_or_recall(self, if_never_seen: T | None = None) -> T:
        """For a request. While the database is away: the value as last seen, with a wait only now and then."""
        if time.monotonic() >= self._ask_at:
            try:
                return self.read()
            except Unavailable:
                self._ask_at = time.monotonic() + _OUTAGE_SECONDS
        return if_never_seen if if_never_seen and self._known is self._absent else self._known.value

    def read_versioned(self) -> Versioned[T]:
        known = self._known
        if not (rows := self._database.query_often(_IF_CHANGED, {"name": self.name, "known": known.version})):
            return self._absent
        [(version, content)] = rows
        if content is not None:
            try:
                self._known = known = Versioned(msgspec.json.decode(content, type=self._kind), version)
            except msgspec.DecodeError as error:
                message = f"The document {self.name!r} in {self._database.name} is damaged ({error})."
                raise ReelrankError(f"{message} Restore it from a backup.") from None
        return known

    def replace(self, version: str, value: T) -> bool:
        """Whether it still had that version, and so was replaced."""
        with self._database.transaction() as connection:
            return write_document(connection, self.name, version, msgspec.json.encode(value).decode())

    def update(self, change: Callable[[T], T]) -> T:
        """`change` runs again if another write came first."""
        while True:
            value, version = self.read_versioned()
            if (changed := change(value)) == value or self.replace(version, changed):
                return changed


def write_document(connection: Connection, name: str, version: str, content: str) -> bool:
    # Versions are random, so one that a restored database repeats cannot stand for another content.
    new = {"version": secrets.token_hex(8), "content": content}
    if version:
        statement = update(documents).where(documents.c.name == name, documents.c.version == version).values(new)
        return connection.execute(statement).rowcount == 1
    return insert_if_new(connection, documents, {"name": name, **new})
