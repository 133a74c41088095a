"""From a service's answer about a movie to the catalogue's fields. It knows TMDB's shape, and the plain one."""

import re
from collections.abc import Iterator
from typing import Any

from reelrank.data_prep.enrichment.step import InvalidAnswer
from reelrank.data_prep.parse import movie_details
from reelrank.data_prep.parse.movie_details import names_in
from reelrank.domain.ids import parse_imdb_id
from reelrank.domain.movies import iso_date, parse_tmdb_id, tidied
from reelrank.domain.titles import MAX_TITLE_LENGTH, parse_title

_MAX_OVERVIEW_LENGTH = 5000
_YEAR = re.compile(r"(?<![0-9.])(?:18|19|20|21)[0-9]{2}(?![0-9])|(?<=\.)(?:19|20)[0-9]{2}$")


def catalogue_fields(answer: dict[Any, Any]) -> dict[str, Any]:
    said = {str(name).lower(): value for name, value in answer.items()}
    if not 0 < len(text := _text(said.get("title"))) <= MAX_TITLE_LENGTH:
        raise InvalidAnswer(f"the answer has no title of up to {MAX_TITLE_LENGTH} characters")
    title, credits = parse_title(text), said.get("credits")
    credits = credits if isinstance(credits, dict) else {}
    keywords = said.get("tags") or said.get("keywords")
    tmdb_id = _text(said.get("id") if "poster_path" in said else said.get("tmdb_id"))  # only TMDB's `id` is its own
    details = {
        "tmdb_id": parse_tmdb_id(tmdb_id),
        "release_date": iso_date(_text(said.get("release_date"))),
        "poster_url": movie_details.poster_url(_text(said.get("poster_url") or said.get("poster_path"))),
        "directors": movie_details.kept_names(_names(said.get("directors") or credits.get("crew"))),
        "cast": movie_details.kept_names(_names(said.get("cast") or credits.get("cast")), movie_details.TOP_BILLED),
        "tags": movie_details.kept_names(_names(keywords.get("keywords") if isinstance(keywords, dict) else keywords)),
    }
    return {
        "title": title.title,
        "other_titles": list(title.other_titles),
        "year": _year(said.get("year")) or _year(said.get("release_date")) or title.year,
        "genres": sorted(movie_details.kept_names(_names(said.get("genres"), "|,;")) or ()) or None,
        "imdb_id": parse_imdb_id(_text(said.get("imdb_id"))),
        "overview": _text(said.get("overview"))[:_MAX_OVERVIEW_LENGTH] or None,
        "runtime": movie_details.minutes(_text(said.get("runtime"))),
    } | {name: value for name, value in details.items() if value}


def _text(value: object) -> str:
    """A number counts, for a title such as 1917."""
    if isinstance(value, bool) or not isinstance(value, str | int | float) or value != value:  # NaN
        return ""
    return "" if (text := tidied(str(value))) == "N/A" else text


def _year(value: object) -> int | None:
    return int(match[0]) if (match := _YEAR.search(_text(value))) else None


def _names(value: object, separators: str = "") -> Iterator[str]:
    """Of a crew, only the directors."""
    for entry in value if isinstance(value, list | tuple) else names_in(_text(value), separators):
        name = entry.get("name") if isinstance(entry, dict) and entry.get("job", "Director") == "Director" else entry
        if isinstance(name, str):
            yield name
