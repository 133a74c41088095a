"""Documents that came as files, from a backup or from format 1, go into the database."""

import shutil
from pathlib import Path

import msgspec
from sqlalchemy import select

from reelrank.db.database import Database
from reelrank.db.documents import write_document
from reelrank.db.tables import documents
from reelrank.domain.erasure import ErasedUsers
from reelrank.domain.errors import ReelrankError, Superseded
from reelrank.warehouse.master.manifest import Manifest


def adopt_documents(database: Database, folder: Path) -> None:
    """In one transaction, after which the files go. Doing it a second time, after a kill, changes nothing.

    A shared database may have these documents already. The side whose manifest has come further wins.
    """
    given = {path.stem: path.read_text(encoding="utf-8") for path in folder.glob("*.json")}
    with database.transaction() as connection:
        rows = connection.execute(select(documents)).all()
        stored, versions = {row.name: row.content for row in rows}, {row.name: row.version for row in rows}
        try:
            winners = stored | given if _is_ahead(given, stored, database.name) else given | stored
            if "erased" in given.keys() & stored.keys():
                winners["erased"] = _all_erased(winners["erased"], given["erased"], stored["erased"])
        except msgspec.DecodeError as error:
            raise ReelrankError(f"A file in {folder} is damaged ({error}). Restore it from a backup.") from None
        for name, content in winners.items() - stored.items():
            if not write_document(connection, name, versions.get(name, ""), content):
                raise Superseded(f"the document {name!r}")
    shutil.rmtree(folder, ignore_errors=True)


def _is_ahead(given: dict[str, str], stored: dict[str, str], database_name: str) -> bool:
    ours, theirs = (_loads_ever(side.get("manifest")) for side in (given, stored))
    if ours and theirs and ours.isdisjoint(theirs):
        raise ReelrankError(f"{database_name} holds another site's ratings. Give this home a REELRANK_DB of its own.")
    return max(ours, default=(0,))[0] > max(theirs, default=(0,))[0]


def _loads_ever(content: str | None) -> set[tuple[int, str]]:
    if content is None:
        return set()
    manifest = msgspec.json.decode(content, type=Manifest)
    return {(load.number, load.id) for load in manifest.loads} | {(load.number, load.id) for load in manifest.undone}


def _all_erased(winner: str, *sides: str) -> str:
    """Erasing a user makes no load, so either side may know of more."""
    first, *others = (msgspec.json.decode(content, type=ErasedUsers) for content in (winner, *sides))
    times = [item for other in others if other.key == first.key for item in other.erased_ms.items()]
    return msgspec.json.encode(ErasedUsers(first.key, dict(sorted(times)))).decode()
