"""What came of a visitor's latest upload. It is kept for a day, so that they can come back to its page."""

import msgspec
from sqlalchemy import delete, select

from reelrank.db.database import Database
from reelrank.db.server import upsert
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.features.members.tables import upload_results


class Unmatched(msgspec.Struct):
    name: str
    is_ambiguous: bool
    rating: str | None  # as the export has it


class UploadResult(msgspec.Struct):
    time_ms: int
    stored: dict[str, int]  # movies, by section
    known: int  # the entries that changed nothing, since the site has the same or a later one
    unmatched: list[Unmatched]
    faults: list[str]
    fault_count: int


def save_result(database: Database, user_id: str, result: UploadResult) -> None:
    row = {"time_ms": result.time_ms, "result": msgspec.to_builtins(result)}
    delete_old_results(database)
    with database.transaction() as connection:
        added = upsert(connection, upload_results).values(user_id=user_id, **row)
        connection.execute(added.on_conflict_do_update(index_elements=["user_id"], set_=row))


def latest_result(database: Database, user_id: str) -> UploadResult | None:
    rows = database.query(select(upload_results.c.result).where(upload_results.c.user_id == user_id))
    return msgspec.convert(rows[0].result, UploadResult) if rows else None


def delete_old_results(database: Database) -> int:
    return database.execute(delete(upload_results).where(upload_results.c.time_ms < now_ms() - DAY_MS))
