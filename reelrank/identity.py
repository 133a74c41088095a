"""The database, the warehouse, the store and the log each record the id of the site that they belong to.

Only one manifest says which files count, so a command with another would take them for leftovers and delete them.
"""

import logging
import uuid
from collections.abc import Callable, Sequence
from typing import NamedTuple

from reelrank.db.database import Database
from reelrank.db.documents import Document
from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.eventlog.base import EventLog, Message
from reelrank.serving.schema.generation_pointer import Generations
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


class Part(NamedTuple):
    name: str
    owner: Callable[[str], str | None]  # raises if it could not be that site's, whatever it has recorded
    mark: Callable[[str], object]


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


def warehouse_part(master: MasterData) -> Part:
    name = f"The warehouse {master.location}"

    def owner(site_id: str) -> str | None:
        storage, database = master.storage, master.database
        if (recorded := storage.read_text(_OWNER_FILE)) != site_id:
            stored, manifest = storage.segments(), master.manifest()
            if stored and stored.isdisjoint(manifest.segments()):
                remedy = "Set REELRANK_DB to the database that it was filled with. To change that, see `reelrank move`."
                raise OtherSite(name, database, remedy)
            if not stored and any(load.files for load in manifest.loads):
                raise ReelrankError(
                    f"{name} has none of the files that {database.name} lists. Nothing was changed.\n"
                    "Set REELRANK_WAREHOUSE to where they are, the same on every host. `reelrank move` copies a home's."
                )
        return recorded

    return Part(name, owner, lambda site_id: master.storage.write_text(_OWNER_FILE, site_id))


def store_part(store: Store) -> Part:
    generations = Generations(store)
    return Part("The store", lambda _: generations.site_id(), generations.set_site_id)


def log_part(topic: EventLog) -> Part:
    """A Kafka topic has no place for a note, so the last record of another topic is the id."""

    def owner(_: str) -> str | None:
        extent = topic.extent()
        records = [record for chunk in topic.read(extent.start, extent.end) for record in chunk]
        return records[-1].excerpt() if records else None

    return Part("The log", owner, lambda site_id: topic.append([Message(b"site", site_id.encode())]))
