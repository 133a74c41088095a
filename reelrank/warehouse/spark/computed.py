"""The record of the tables that the last batch left.

A batch computes in a catalogue and in folders of its own, so one that lost its lock spoils nothing of another's.
"""

import msgspec

from reelrank import hql
from reelrank.db.documents import Document
from reelrank.warehouse.master.manifest import Load
from reelrank.warehouse.master.master_data import MasterData

LAYOUT = 3  # raise it with any change to the names or parameters in hql/: older tables then wait for a batch

_FOLDER = "derived"


class ComputedTables(msgspec.Struct, frozen=True):
    """All that it takes to define a batch's tables again, over the files that it left."""

    buckets: int
    loads: list[Load]
    parameters: hql.Parameters
    generation: str = ""
    folders: dict[str, str] = {}
    layout: int = 0


def derived_folders(generation_id: str) -> str:
    """With `{}` in place of a table's name."""
    return f"{_FOLDER}/{{}}.{generation_id}"


def last_computed(master: MasterData) -> ComputedTables | None:
    computed = _document(master).read()
    return computed if computed and computed.layout == LAYOUT else None


def record_computed(master: MasterData, computed: ComputedTables) -> None:
    """Unless a later batch has left its own."""
    _document(master).update(
        lambda last: last if last and _in_order(last.generation) > _in_order(computed.generation) else computed
    )


def delete_older_tables(master: MasterData) -> None:
    """Call once the metastore no longer needs them. A batch that is under way has a later generation."""
    if computed := last_computed(master):
        for name in master.storage.entries(_FOLDER):
            if _in_order(name.partition(".")[2]) < _in_order(computed.generation):
                master.storage.delete_folder(f"{_FOLDER}/{name}")


def _document(master: MasterData) -> Document[ComputedTables | None]:
    return Document(master.database, "computed-tables", ComputedTables | None, None)


def _in_order(generation_id: str) -> tuple[int, str]:
    return len(generation_id), generation_id
