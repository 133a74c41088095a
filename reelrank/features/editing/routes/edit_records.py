"""Edits in the body of `POST /api/events`."""

from typing import Any

from reelrank.domain.ids import clean_movie_id
from reelrank.domain.times import now_ms
from reelrank.features.editing.editor import Change
from reelrank.features.editing.routes.api import current_editor
from reelrank.webapp.api.bodies import checked_items, converted
from reelrank.webapp.api.events import AnyRecord, RecordKind, Records, Sending


class _Edit(AnyRecord):
    """Its `editor` is not read: the history names the caller's key."""

    movie_id: str | int
    fields: dict[str, Any]


def _prepare(records: Records) -> Sending:
    editor, changes = current_editor(), dict(zip(records, checked_items(records, _checked), strict=True))
    editor.check_all(changes)
    return editor.making_all(changes)


def _checked(record: dict[str, Any]) -> Change:
    new, now = converted(record, _Edit), now_ms()
    return Change(clean_movie_id(new.movie_id), new.fields, new.time_ms if new.time(now) < now else None)


EDITS = RecordKind("editor", _prepare, holds_transaction=True)
