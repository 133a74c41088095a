"""A movie's fields as text, the way an editor types them in a form or on the command line."""

import re
from collections.abc import Mapping
from typing import Any

from reelrank.domain.errors import InvalidValue
from reelrank.domain.movies import LIST_FIELDS, NAME_COMMA

LABELS = {
    "title": "Title",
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


def as_text(value: object) -> str:
    if isinstance(value, list):
        return " | ".join(value) + " |" * (len(value) == 1) if any(map(NAME_COMMA.search, value)) else ", ".join(value)
    return "" if value is None else str(value)


def from_texts(texts: Mapping[str, str]) -> dict[str, Any]:
    """An empty text clears its field. A list is separated by commas, or by bars if it has any."""
    return {name: _value(name, text.replace("\r\n", "\n").strip()) for name, text in texts.items()}


def _value(name: str, text: str) -> Any:
    if name in LIST_FIELDS:
        return text.split("|") if "|" in text else NAME_COMMA.split(text)
    if name not in ("year", "runtime"):
        return text
    if text and not re.fullmatch("[0-9]{1,9}", text):
        raise InvalidValue(name, "must be a whole number")
    return int(text) if text else None
