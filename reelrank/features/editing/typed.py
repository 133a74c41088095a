"""A movie's fields as text, the way an editor types them in a form or on the command line."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from reelrank.domain.attributes import Attribute, Kind
from reelrank.domain.errors import InvalidValue
from reelrank.domain.movies import LIST_FIELDS, NAME_COMMA, by_field

LABELS = {
    "title": "Title",
    "original_title": "Original title",
    "type": "Type",
    "year": "Year",
    "release_date": "Release date",
    "runtime": "Runtime in minutes",
    "genres": "Genres",
    "directors": "Directors",
    "cast": "Cast",
    "tags": "Tags",
    "overview": "Overview",
    "poster_url": "Poster URL",
    "imdb_id": "IMDb id",
    "tmdb_id": "TMDB id",
}

_KEY_LABELS = {"titles": "Title ({})", "attributes": "Attribute {}"}
_MUST_BE = {"number": "a number", "boolean": "true or false"}


def label(path: str) -> str:
    name, dot, key = path.partition(".")
    if dot and name in _KEY_LABELS:
        return _KEY_LABELS[name].format(key or "with no name")
    return LABELS.get(path, path)


def as_text(value: object) -> str:
    if isinstance(value, list):
        return " | ".join(value) + " |" * (len(value) == 1) if any(map(NAME_COMMA.search, value)) else ", ".join(value)
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def from_texts(texts: Mapping[str, str], kinds: Mapping[str, Collection[Kind]] = {}) -> dict[str, Any]:
    """`texts` are by path, and an empty one clears its field. `kinds` are those of the catalogue's attributes.

    A list is separated by commas, or by bars if it has any.
    """
    return by_field({path: _value(path, text.replace("\r\n", "\n").strip(), kinds) for path, text in texts.items()})


def _value(path: str, text: str, kinds: Mapping[str, Collection[Kind]]) -> Any:
    if path.startswith("attributes."):
        return _attribute(path, text, kinds.get(path.partition(".")[2].lower(), ())) if text else None
    if path in LIST_FIELDS:
        return _names(text)
    if path not in ("year", "runtime"):
        return text
    if text and not re.fullmatch("[0-9]{1,9}", text):
        raise InvalidValue(path, "must be a whole number")
    return int(text) if text else None


def _attribute(path: str, text: str, known: Collection[Kind]) -> Attribute:
    """Of the kind that the catalogue has it in, or else as a file's cell would be read."""
    from reelrank.data_prep.parse.attribute_cells import attribute_in, kind_of_column  # the web app seldom needs pandas

    kind = next(iter(known)) if len(known) == 1 else kind_of_column([text])
    if kind not in _MUST_BE:
        return _names(text) if kind == "list" else text
    if (value := attribute_in(text, kind)) is None:
        raise InvalidValue(path, f"must be {_MUST_BE[kind]}, as it is in the catalogue")
    return value


def _names(text: str) -> list[str]:
    return text.split("|") if "|" in text else NAME_COMMA.split(text)
