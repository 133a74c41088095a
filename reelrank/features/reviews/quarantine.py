"""The rows that imports rejected."""

import re
from enum import StrEnum
from typing import Any

from sqlalchemy import delete, select

from reelrank.db.database import Database
from reelrank.features.reviews.authors import Authors
from reelrank.features.reviews.rules import EMAIL
from reelrank.features.reviews.tables import imports, quarantine

_CELL = re.compile(r' *"((?:[^"]|"")*)" *(?=[,;\t|]|$)|([^,;\t|]+)')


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
    ERASED_USER = "erased_user"


def author_of_rejected(authors: Authors, review_id: int | None, email: str | None, raw: str) -> str | None:
    """Where `email` is unknown, it is the last cell that holds just an address: the texts come before that column."""
    if email is None:
        cells = ((quoted or plain).strip(' "<>') for quoted, plain in reversed(_CELL.findall(raw)))
        email = next(filter(EMAIL.fullmatch, cells), "")
    if review_id is not None and raw:
        return authors.of_imported(review_id, email)
    return authors.user_id(email) if email else None


def latest_rejected(database: Database, reason: str | None, limit: int | None) -> list[dict[str, Any]]:
    """Of the latest import, by file and line."""
    latest = select(imports.c.import_id).order_by(imports.c.started_ms.desc()).limit(1).scalar_subquery()
    shown = (column for column in quarantine.c if column is not quarantine.c.reviewer_email)
    query = select(*shown).where(quarantine.c.import_id == latest).order_by(*quarantine.primary_key).limit(limit)
    return [row._asdict() for row in database.query(query.where(quarantine.c.reason == reason) if reason else query)]


def prune_rejected(database: Database, before_ms: int) -> int:
    """Forget the rejected rows of the finished imports that began before then. Returns how many there were."""
    unfinished = select(imports.c.import_id).where(~imports.c.is_done)
    old = select(imports.c.import_id).where(imports.c.started_ms < before_ms, imports.c.import_id.not_in(unfinished))
    return database.execute(delete(quarantine).where(quarantine.c.import_id.in_(old)))
