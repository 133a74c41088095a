"""From whatever a step said about a movie to the catalogue's fields. One of the wrong type is left out."""

import re
from typing import Any

from reelrank.data_prep.check_catalogue import MAX_GENRES
from reelrank.data_prep.enrichment.step import InvalidAnswer
from reelrank.domain.ids import MAX_ID_LENGTH, parse_imdb_id
from reelrank.domain.titles import MAX_TITLE_LENGTH, parse_title

_MAX_OVERVIEW_LENGTH = 5000
_YEAR = re.compile(r"(?<![0-9.])(?:18|19|20|21)[0-9]{2}(?![0-9])|(?<=\.)(?:19|20)[0-9]{2}$")
_MINUTES = re.compile(r"([1-9][0-9]{0,4})(?:\.[0-9]*)?(?: ?min\w*)?")


def catalogue_fields(answer: dict[Any, Any]) -> dict[str, Any]:
    said = {str(name).lower(): value for name, value in answer.items()}
    if not 0 < len(text := _text(said.get("title"))) <= MAX_TITLE_LENGTH:
        raise InvalidAnswer(f"the answer has no title of up to {MAX_TITLE_LENGTH} characters")
    title = parse_title(text)
    minutes = _MINUTES.fullmatch(_text(said.get("runtime")))
    return {
        "title": title.title,
        "other_titles": list(title.other_titles),
        "year": _year(said.get("year")) or _year(said.get("release_date")) or title.year,
        "genres": _genres(said.get("genres")) or None,
        "imdb_id": parse_imdb_id(_text(said.get("imdb_id"))),
        "overview": _text(said.get("overview"))[:_MAX_OVERVIEW_LENGTH] or None,
        "runtime": int(minutes[1]) if minutes else None,
    }


def _text(value: object) -> str:
    """A number counts, for a title such as 1917."""
    if isinstance(value, bool) or not isinstance(value, str | int | float) or value != value:  # NaN
        return ""
    text = " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", str(value)).split())
    return "" if text == "N/A" else text


def _year(value: object) -> int | None:
    return int(match[0]) if (match := _YEAR.search(_text(value))) else None


def _genres(value: object) -> list[str]:
    entries = value if isinstance(value, list | tuple) else re.split("[|,;]", _text(value))
    named = (entry.get("name") if isinstance(entry, dict) else entry for entry in entries)
    names = {_text(name) for name in named if isinstance(name, str)}
    return sorted(name for name in names if 0 < len(name) <= MAX_ID_LENGTH)[:MAX_GENRES]
