"""Rows of movies and of users, as the fields of edits and of profiles."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from reelrank.data_prep.formats.base import OTHER
from reelrank.data_prep.options import DateOrder
from reelrank.data_prep.parse.attribute_cells import attribute_in
from reelrank.data_prep.validate.check_catalogue import CatalogueChecker
from reelrank.data_prep.validate.checks import BAD_ID, clean_ids
from reelrank.domain.attributes import Kind, kind_of
from reelrank.domain.errors import InvalidEvent, Reason
from reelrank.domain.events import MAX_EDIT_BYTES, Edit, Profile, checked_profile, encode_event
from reelrank.domain.movies import by_field, checked_fields, tidied
from reelrank.domain.profiles import MAX_VALUE_LENGTH
from reelrank.features.follow.rejections import Rejection
from reelrank.features.follow.rows import Entry, as_table

EDITOR = "follow"


class MovieFields(NamedTuple):
    movie_id: str
    fields: dict[str, Any]
    user_id: str = ""

    def event(self, time_ms: int, _: int) -> Edit:
        """Raises `InvalidEvent`."""
        edit = Edit(self.movie_id, checked_fields(self.fields), time_ms, EDITOR)
        if len(encode_event(edit)) > MAX_EDIT_BYTES:
            raise InvalidEvent(Reason.MALFORMED, "the fields", f"are over {MAX_EDIT_BYTES:,} bytes together")
        return edit


class UserFields(NamedTuple):
    user_id: str
    fields: dict[str, Any]
    movie_id: str = ""

    def event(self, time_ms: int, received_ms: int) -> Profile:
        """Raises `InvalidEvent`."""
        return checked_profile(self.user_id, self.fields, received_ms=received_ms, time_ms=time_ms)


def check_users(entries: Sequence[Entry]) -> Iterator[tuple[int, UserFields | Rejection]]:
    """A deletion clears the profile. Erasing someone's votes takes more than a row that went."""
    for place, (entry, user_id) in enumerate(zip(entries, _ids(entries, "user_id"), strict=True)):
        cells = {field.removeprefix(OTHER): text for field, text in entry.cells().items() if field != "user_id"}
        if user_id is None:
            yield place, Rejection(entry.change.record, *BAD_ID["user_id"], entry)
            continue
        fields = {name: None if entry.is_deletion else tidied(text) for name, text in cells.items()}
        for name in [name for name, text in fields.items() if len(text or "") > MAX_VALUE_LENGTH]:
            del fields[name]  # a long biography must not cost the user their country
            detail = f"{name} is over {MAX_VALUE_LENGTH} characters, and was left out: see --column ignore=PATH"
            yield place, Rejection(entry.change.record, Reason.MALFORMED, detail, entry)
        if fields:
            yield place, UserFields(user_id, fields)


def check_movies(
    entries: Sequence[Entry], kinds: Mapping[str, Kind], order: DateOrder | None
) -> Iterator[tuple[int, MovieFields | Rejection]]:
    """A deletion hides the movie, and an insertion shows it again."""
    given = as_table(entries, entries[0].reading.columns, order)
    accepted, rejected, _ = CatalogueChecker("movies", lambda: order or "dmy")(given)
    rows, faults = ({row["position"]: row for row in table.to_pylist()} for table in (accepted, rejected))
    latest: dict[str | None, dict[str, Any]] = {}  # the checker leaves out a row that repeats the last
    for place, (entry, movie_id) in enumerate(zip(entries, _ids(entries, "movie_id"), strict=True)):
        if place in rows:
            latest[movie_id] = rows[place]
        if entry.is_deletion and movie_id:
            yield place, MovieFields(movie_id, {"hidden": True})
        elif fault := faults.get(place):
            yield place, Rejection(entry.change.record, Reason(fault["reason"]), fault["detail"], entry)
        elif movie_id:
            yield place, MovieFields(movie_id, _movie_fields(entry, latest[movie_id], kinds))


def _ids(entries: Sequence[Entry], field: str) -> list[str | None]:
    [column] = entries[0].reading.id_columns()
    return list(clean_ids(pa.array([entry.cell(field, column) for entry in entries], pa.string())).to_pylist())


def _movie_fields(entry: Entry, row: dict[str, Any], kinds: Mapping[str, Kind]) -> dict[str, Any]:
    """An empty cell clears its field. One that cannot be read leaves it as it is."""
    values = row | {f"titles.{language}": title for language, title in row["titles"] or ()}
    paths = {"year": row["year"]} if row["year"] else {}
    for field, column in entry.reading.columns:
        cell = entry.cell(field, column)
        if field.startswith("attributes.") and cell:
            given = entry.row[column]
            is_decimal = isinstance(given, dict) or (isinstance(given, str) and given != cell and cell[-1].isdigit())
            values[field] = attribute_in(cell, kinds.get(field) or ("number" if is_decimal else kind_of(given)))
        if field != "movie_id" and (values.get(field) is not None or not cell):
            paths[field] = values.get(field)
    return by_field(paths) | ({"hidden": False} if entry.is_restored else {})
