"""The database, the warehouse, the store and the log each record the id of the site that they belong to.

Only one manifest says which files count, so a command with another would take them for leftovers and delete them.
"""

import logging
import uuid
from collections.abc import Callable, Sequence
from typing import Protocol

from reelrank.db.database import Database
from reelrank.db.documents import Document
from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.eventlog.base import EventLog, Message
from reelrank.serving.schema.generation_pointer import Directory
from reelrank.serving.store.base import Store
from reelrank.warehouse.master.master_data import MasterData

logger = logging.getLogger(__name__)

_OWNER_FILE = "_owner"


class OtherSite(ReelrankError):
    def __init__(self, part: str, database: Database, remedy: str) -> None:
        why = f"{part} belongs to another site than {database.name} does"
        if not database.is_shared:
            why = f"{part} belongs to another home, and the embedded database cannot be shared between homes"
        super().__init__(f"{why}. Nothing was changed.\n{remedy}")


class Part(Protocol):
    name: str

    def owner(self, site_id: str) -> str | None:
        """Raises if it could not be that site's, whatever it has recorded."""

    def mark(self, site_id: str) -> None: ...


def site_id(database: Database) -> str:
    return Document[str](database, "site", str, "").update(lambda known: known or uuid.uuid4().hex)


def cookie_secret(database: Database) -> Document[str]:
    return Document(database, "cookie-secret", str, "")


def check_parts(
    database: Database, parts: Sequence[Part], may_take: Callable[[str], bool], *, needs_store: bool
) -> None:
    """Marks those that are nobody's, or whose owner it `may_take` them from, once none has been refused."""
    ours, unmarked = site_id(database), []
    for part in parts:
        try:
            owner = part.owner(ours)
        except Unavailable as error:  # a command that does without it should not fail
            if needs_store and error.part == "store":
                raise
            logger.warning("%s was not checked. %s", part.name, error)
            continue
        if owner and owner != ours and not may_take(owner):
            remedy = "Give every host the same postgresql:// REELRANK_DB (see `reelrank move`), or each site its own"
            replacing = "If this home replaces the other, run `reelrank batch --take-over` once."
            raise OtherSite(part.name, database, f"{remedy} REELRANK_PREFIX and warehouse. {replacing}")
        if owner != ours:
            unmarked.append(part)
    for part in unmarked:
        part.mark(ours)


class WarehousePart:
    def __init__(self, master: MasterData) -> None:
        self.name = f"The warehouse {master.location}"
        self._master = master

    def owner(self, site_id: str) -> str | None:
        storage, database = self._master.storage, self._master.database
        if (owner := storage.read_text(_OWNER_FILE)) != site_id:
            stored, manifest = storage.segments(), self._master.manifest()
            if stored and stored.isdisjoint(manifest.segments()):
                remedy = "Set REELRANK_DB to the database that it was filled with. To change that, see `reelrank move`."
                raise OtherSite(self.name, database, remedy)
            if not stored and any(load.files for load in manifest.loads):
                raise ReelrankError(
                    f"{self.name} has none of the files that {database.name} lists. Nothing was changed.\n"
                    "Set REELRANK_WAREHOUSE to where they are, the same on every host. `reelrank move` copies a home's."
                )
        return owner

    def mark(self, site_id: str) -> None:
        self._master.storage.write_text(_OWNER_FILE, site_id)


class StorePart:
    name = "The store"

    def __init__(self, store: Store) -> None:
        self._directory = Directory(store)

    def owner(self, site_id: str) -> str | None:
        return self._directory.site_id()

    def mark(self, site_id: str) -> None:
        self._directory.set_site_id(site_id)


class LogPart:
    """A Kafka topic has no place for a note, so the last record of another topic is the id."""

    name = "The log"

    def __init__(self, topic: EventLog) -> None:
        self._topic = topic

    def owner(self, site_id: str) -> str | None:
        _, start, end = self._topic.extent()
        records = [record for chunk in self._topic.read(start, end) for record in chunk]
        return records[-1].excerpt() if records else None

    def mark(self, site_id: str) -> None:
        self._topic.append([Message(b"site", site_id.encode())])
