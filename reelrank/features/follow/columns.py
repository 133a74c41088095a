"""What a row is about, and where its fields are. Both are found as in a file with the same columns."""

import io
import json
import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

import pyarrow as pa

from reelrank.data_prep.formats.base import RATING
from reelrank.data_prep.formats.movies import Movies
from reelrank.data_prep.formats.ratings import Ratings
from reelrank.data_prep.formats.users import Users
from reelrank.data_prep.options import ColumnChoices
from reelrank.data_prep.parse.headers import MAX_COLUMNS, TIME_FIELDS, find_layout
from reelrank.data_prep.parse.rows import Records
from reelrank.data_prep.sources.paths import Source
from reelrank.domain.errors import InvalidEvent, InvalidValue, Reason, ReelrankError
from reelrank.features.follow.envelope import Row

logger = logging.getLogger(__name__)

MAX_DEPTH = 8

_IDS = {"ratings": ("user_id", "movie_id"), "movies": ("movie_id",), "users": ("user_id",)}
_OF_A_VOTE = {"rating": RATING} | {
    field: Ratings.optional[field] for field in Ratings.optional if field in {*TIME_FIELDS, "kind", "show"}
}
_ENVELOPE_PATHS = "payload.", "after.", "before."


class Reading(NamedTuple):
    subject: str  # ratings, movies or users
    columns: tuple[tuple[str, str], ...]  # each field, and its column

    def id_columns(self) -> list[str]:
        return [column for field, column in self.columns if field in _IDS[self.subject]]


class DeletionRule(NamedTuple):
    """Those of --delete-when PATH=VALUE. Any one of them makes a deletion."""

    tests: tuple[tuple[str, str], ...]

    @classmethod
    def parse(cls, pairs: Iterable[str]) -> Self:
        tests = []
        for pair in pairs:
            path, is_whole, value = map(str.strip, pair.partition("="))
            if not (path and is_whole):
                raise InvalidValue("--delete-when", f"is written PATH=VALUE, such as action=unrated, not {pair!r}.")
            tests.append((path, value))
        return cls(tuple(tests))

    def matches(self, row: Row) -> bool:
        return any(path in row and value in (row[path], json.dumps(row[path])) for path, value in self.tests)


class Recogniser:
    def __init__(self, topic: str, choices: ColumnChoices, deletions: DeletionRule) -> None:
        self.topic, self.choices, self.deletions = topic, choices, deletions
        self._told: set[Reading] = set()
        self._found = lru_cache(1000)(self._find)

    def reading(self, row: Row, *, is_own: bool) -> Reading:
        """Raises `InvalidEvent`."""
        if isinstance(found := self._found(tuple(row), is_own), str):
            raise InvalidEvent(Reason.MALFORMED, "the record", found)
        return found

    def _find(self, names: tuple[str, ...], is_own: bool) -> Reading | str:
        if len(names) > MAX_COLUMNS:
            return f"has over {MAX_COLUMNS:,} keys"
        ignored = (*self.choices.ignored, *(path for path, _ in self.deletions.tests))
        headers = {field: path if is_own else _in_row(path) for field, path in self.choices.headers.items()}
        table = _Columns(self.topic, list(names), replace(self.choices, headers=headers, ignored=ignored))
        try:
            subject, places = _subject_and_places(table, needs_rating=not is_own)
        except ReelrankError as error:
            return f"is unclear: {error}"
        missed = headers.keys() - table.choices.chosen_among(names).keys()  # no other column stands in for those
        columns = tuple((field, names[index]) for field, index in places.items() if field not in missed)
        if not subject or missed.intersection(_IDS[subject]):
            return "lacks the ids of a rating, a movie or a user: say where they are with --column FIELD=PATH"
        if (reading := Reading(subject, columns)) not in self._told and len(self._told) < 10:
            self._told.add(reading)
            found = [*(f"{field}={column!r}" for field, column in columns), *(f"no {field}" for field in missed)]
            logger.info("Reading %s from %s: %s", subject, self.topic, ", ".join(found))
        return reading


def flattened(row: Row, depth: int = 1) -> Row:
    """An object within it gives columns such as `movie.id`."""
    if depth == MAX_DEPTH or dict not in map(type, row.values()):
        return row
    flat: Row = {}
    for key, value in row.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": part for inner, part in flattened(value, depth + 1).items()}
        else:
            flat[key] = value
    return flat


class _Columns(Records):
    """A table without rows, for the formats to look at."""

    def __init__(self, topic: str, names: list[str], choices: ColumnChoices) -> None:
        super().__init__(Source(topic.rpartition(".")[2], io.BytesIO), "utf-8", choices=choices)
        self._names = names

    def rows(self, columns: Mapping[str, int]) -> Iterator[pa.Table]:
        return iter(())

    def _first_columns(self) -> tuple[list[str], list[Any]]:
        return self._names, []


def _subject_and_places(table: _Columns, *, needs_rating: bool) -> tuple[str, dict[str, int]]:
    """A site's own deletion may have no rating, but a table without any is about something else."""
    ids = {field: Ratings.required[field] for field in _IDS["ratings"]}
    if layout := find_layout(table, ids, _OF_A_VOTE):
        return ("ratings", layout.columns) if "rating" in layout.columns or not needs_rating else ("", {})
    for format in () if "rating" in table.choices.headers else (Users(), Movies()):
        if layout := format.layout(table):
            return format.subject, layout.columns
    return "", {}


def _in_row(path: str) -> str:
    for prefix in _ENVELOPE_PATHS:
        path = path.removeprefix(prefix)
    return path
