"""The limits on attributes and titles that one change alone cannot be judged by."""

from functools import cached_property

from sqlalchemy import select

from reelrank.db.database import Database
from reelrank.domain.attributes import FILTER_FIELDS, MAX_SITE_ATTRIBUTES
from reelrank.domain.errors import InvalidValue
from reelrank.domain.movies import KEYED_FIELDS, Movie, too_many
from reelrank.features.editing.tables import edit_history
from reelrank.serving.queries import LiveView

_RECENT_EDITS = 1000  # that the stream may have yet to apply


class KeyLimits:
    """For one request. It counts what it has let through."""

    def __init__(self, database: Database, view: LiveView) -> None:
        self._database, self._view = database, view

    def check(self, before: Movie, after: Movie) -> None:
        """A movie that files and edits together have taken over a limit may still be changed, but not grow."""
        for name, most in KEYED_FIELDS.items():
            if len(getattr(after, name)) > max(most, len(getattr(before, name))):
                raise too_many(name)
        added = after.attributes.keys() - before.attributes.keys()
        if added and (new := added.difference(self._view.fields().columns)):
            if len(self._names | new) > max(MAX_SITE_ATTRIBUTES, len(self._names)):
                raise InvalidValue("attributes", f"may have up to {MAX_SITE_ATTRIBUTES} names in the whole catalogue")
            self._names.update(new)

    @cached_property
    def _names(self) -> set[str]:
        recent = select(edit_history).order_by(edit_history.c.id.desc()).limit(_RECENT_EDITS)
        latest = {
            (row.movie_id, name): value
            for row in reversed(self._database.query(recent))
            for name, value in row.fields.get("attributes", {}).items()
        }
        served = self._view.fields().columns.keys() - FILTER_FIELDS
        return served | {name for (_, name), value in latest.items() if value is not None}
