"""Who changed what."""

from collections.abc import Mapping
from typing import Any

import msgspec
from sqlalchemy import or_, select

from reelrank.db.database import Database
from reelrank.domain.times import format_timestamp
from reelrank.features.editing.tables import edit_history


class PastEdit(msgspec.Struct):
    """`before` has the values that `fields` replaced."""

    id: int
    movie_id: str
    editor: str
    timestamp: str
    fields: dict[str, Any]
    before: dict[str, Any]


def why_not_undone(fields: Mapping[str, Any], before: Mapping[str, Any]) -> str | None:
    if "merged_into" in fields:
        return "That edit made or undid a merge. Merge or unmerge the movie instead."
    return "That edit added the movie. Hide the movie instead." if before.get("title") == "" else None


def past_edits(database: Database, movie_id: str | None, limit: int, below: int | None = None) -> list[PastEdit]:
    """Newest first, of all movies or of one. A movie's include the merges into it, and their undoing."""
    query = select(edit_history).order_by(edit_history.c.id.desc()).limit(limit)
    if movie_id is not None:
        targets = (edit_history.c[name]["merged_into"].as_string() for name in ("fields", "before"))
        query = query.where(or_(*(named == movie_id for named in (edit_history.c.movie_id, *targets))))
    if below is not None:
        query = query.where(edit_history.c.id < below)
    return [
        PastEdit(row.id, row.movie_id, row.editor, format_timestamp(row.time_ms), row.fields, row.before)
        for row in database.query(query)
    ]
