"""The rows that imports rejected."""

from enum import StrEnum
from typing import Any

from sqlalchemy import delete, select

from reelrank.db.database import Database
from reelrank.features.reviews.tables import imports, quarantine


class Reason(StrEnum):
    """These values are stored."""

    MALFORMED = "malformed"
    BAD_ID = "bad_id"
    BAD_PRODUCT_ID = "bad_product_id"
    BAD_RATING = "bad_rating"
    BAD_DATE = "bad_date"
    BAD_VALUE = "bad_value"
    BAD_URL = "bad_url"
    ID_TAKEN = "id_taken"
    ORPHAN = "orphan"
    OTHER_PRODUCT = "other_product"


def latest_rejected(database: Database, reason: str | None, limit: int | None) -> list[dict[str, Any]]:
    """Of the latest import, by file and line."""
    latest = select(imports.c.import_id).order_by(imports.c.started_ms.desc()).limit(1).scalar_subquery()
    query = select(quarantine).where(quarantine.c.import_id == latest).order_by(*quarantine.primary_key).limit(limit)
    return [row._asdict() for row in database.query(query.where(quarantine.c.reason == reason) if reason else query)]


def prune_rejected(database: Database, before_ms: int) -> int:
    """Forget the rejected rows of the finished imports that began before then. Returns how many there were."""
    unfinished = select(imports.c.import_id).where(~imports.c.is_done)
    old = select(imports.c.import_id).where(imports.c.started_ms < before_ms, imports.c.import_id.not_in(unfinished))
    return database.execute(delete(quarantine).where(quarantine.c.import_id.in_(old)))
