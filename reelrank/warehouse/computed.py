"""The record of the tables that the last batch left."""

import msgspec

from reelrank import hql
from reelrank.db.documents import Document
from reelrank.warehouse.manifest import Load
from reelrank.warehouse.master import MasterData

FOLDER = "derived"
FORMAT_1_FOLDERS = {name: f"{FOLDER}/{name}" for name in (*hql.COPIED, "sources", "movies", "rating_counts")}


class ComputedTables(msgspec.Struct, frozen=True):
    """All that it takes to define a batch's tables again, over the files that it left. The defaults are format 1's."""

    buckets: int
    loads: list[Load]
    parameters: hql.Parameters
    generation: str = "g0"
    folders: dict[str, str] = msgspec.field(default_factory=FORMAT_1_FOLDERS.copy)


def last_computed(master: MasterData) -> ComputedTables | None:
    return computed_document(master).read()


def computed_document(master: MasterData) -> Document[ComputedTables | None]:
    return Document(master.database, "computed-tables", ComputedTables | None, None)
